"""The backup file: a zip of SQLite files, with a manifest. It knows nothing of where they are kept."""

import hashlib
import re
import shutil
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from gateway.errors import BadRequest
from gateway.storage.durable import make_private_folder, new_file
from gateway.storage.errors import DamagedFile, StorageError, cause_of
from gateway.storage.files import FORMAT_VERSION, check_every_page, check_format, open_readonly
from gateway.storage.salvage.bulk import is_being_filled
from gateway.times import now_ms

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 64 * 1024 * 1024
_PART = r"[\w%-][\w.%-]*"
_MEMBER_NAME = re.compile(rf"access\.db|agents/{_PART}/{_PART}\.db", re.ASCII)


class Member(msgspec.Struct):
    size: int
    sha256: str


class _Versioned(msgspec.Struct, rename="camel"):
    format: int


class Manifest(_Versioned):
    created_at: int
    files: dict[str, Member]
    left_out: dict[str, str]  # each with the reason


def pack(files: Mapping[str, Path], target: Path) -> Manifest:
    """Write a backup of databases that may be in use, by the names that they have in a data folder.

    One that cannot be read is named in `left_out`, which the caller must report: the others are still
    worth having.
    """
    manifest = Manifest(FORMAT_VERSION, now_ms(), {}, {})
    try:
        if target.exists():
            raise FileExistsError
        with (
            new_file(target) as draft,
            TemporaryDirectory(".partial", ".gateway-", target.parent) as scratch,  # /tmp may be memory
            ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name, path in files.items():
                try:
                    if is_being_filled(path):
                        manifest.left_out[f"some of {name}"] = "it is still being copied from a damaged file"
                    manifest.files[name] = _add(archive, name, path, Path(scratch))
                except StorageError as error:
                    is_destroyed = name != "access.db" and not path.exists()  # since it was listed
                    if isinstance(error, DamagedFile) or not is_destroyed:
                        manifest.left_out[name] = str(error)
            with archive.open(MANIFEST, "w") as member:
                member.write(msgspec.json.format(msgspec.json.encode(manifest)))
    except FileExistsError:
        raise BadRequest(f"{target} exists, and a backup overwrites nothing: choose another name") from None
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"cannot write {target}: {cause_of(error)}") from error
    return manifest


def read_manifest(backup: Path) -> Manifest:
    """Checks the format and the names, but not yet the files."""
    with _reading(backup), ZipFile(backup) as archive:
        with archive.open(MANIFEST) as member:
            text = member.read(MAX_MANIFEST_BYTES)
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT_VERSION:
            raise BadRequest(
                f"{backup} has format {version}, and this gateway reads up to {FORMAT_VERSION}: upgrade it"
            )
        manifest = msgspec.json.decode(text, type=Manifest)
        for name in manifest.files:
            if not _MEMBER_NAME.fullmatch(name):
                raise BadZipFile(f"{name[:200]!r} has no place in a data folder")
        sizes = [(member.filename, member.file_size) for member in archive.infolist()]
        promised = [(name, member.size) for name, member in manifest.files.items()]
        if sorted(sizes) != sorted([*promised, (MANIFEST, len(text))]):
            raise BadZipFile("its files are not those that its manifest lists")
    return manifest


def unpack(backup: Path, folder: Path) -> Manifest:
    """Into an empty folder, checking each file. After an error, the caller must discard what is there."""
    manifest = read_manifest(backup)
    with _reading(backup), ZipFile(backup) as archive:
        for name, promised in manifest.files.items():
            path = folder / name
            try:
                make_private_folder(path.parent)
                with new_file(path) as draft, archive.open(name) as member, draft.open("wb") as file:
                    shutil.copyfileobj(member, file)
            except OSError as error:
                raise StorageError(f"cannot unpack {name}: {cause_of(error)}") from error
            if _describe(path) != promised:
                raise BadZipFile(f"{name} does not match its checksum")
            try:
                check_format(path)
                check_every_page(path)
            except DamagedFile as damage:
                raise BadZipFile(f"{name} is damaged: {damage.flaw}") from None
    return manifest


def _add(archive: ZipFile, name: str, path: Path, scratch: Path) -> Member:
    if not _MEMBER_NAME.fullmatch(name):
        raise StorageError("no gateway gives a file this name: move it out of the data folder")
    copy = scratch / path.name
    try:
        _take_snapshot(path, copy)
        check_every_page(copy)
        with copy.open("rb") as file, archive.open(name, "w", force_zip64=True) as member:
            shutil.copyfileobj(file, member)
        return _describe(copy)
    finally:
        copy.unlink(missing_ok=True)


def _take_snapshot(path: Path, copy: Path) -> None:
    check_format(path)
    with closing(sqlite3.connect(copy)) as target:
        target.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
        try:
            with closing(open_readonly(path)) as source:
                source.backup(target)  # in one step: in several, it would start again after each commit
        except sqlite3.Error as error:
            if error.sqlite_errorname in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):  # no fault of this file
                raise
            raise StorageError(f"cannot read {path.name}: {error}") from error
        target.execute("PRAGMA journal_mode = DELETE")  # so that reading it needs no other file


def _describe(path: Path) -> Member:
    with path.open("rb") as file:
        return Member(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


@contextmanager
def _reading(backup: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadRequest(f"cannot read {backup}: {cause_of(error)}") from None
    except (BadZipFile, EOFError, KeyError, RuntimeError, ValueError, zlib.error) as error:
        raise BadRequest(f"{backup} is damaged, or is no gateway backup: {error}") from None
