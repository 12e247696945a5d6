"""Opening one of our SQLite files: its settings, and the checks that keep us out of a damaged one."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from gateway.storage.durable import make_private_folder, new_file, sync_folder
from gateway.storage.errors import DamagedFile, StorageError, cause_of, damage_behind
from gateway.storage.log_frames import is_damaged
from gateway.storage.migrations import Schema, pending_script
from gateway.storage.reserve import make_room_to_open, size_of

# Kept in each file as `PRAGMA user_version`.
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"SHub")

SALVAGE_REPORT = "report.json"

_SMALLEST_PAGE = 512
_SUSPECT = "-damaged"  # beside a file, it says that all of the file must be checked before any more use


def open_file(path: Path, schema: Schema, pragmas: str = "") -> sqlite3.Connection:
    """Open a file for writing, creating it and whatever of the schema it lacks.

    The connection starts no transaction by itself, and may move between threads.
    """
    with explaining(path):
        if not path.exists() and not log_size(path) and not _is_being_set_aside(path):
            _create(path)
        check_format(path)
        _check_if_suspect(path)
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            _prepare(connection, schema, pragmas)
        except BaseException:
            close_without_checkpoint(path, connection.close)
            raise
    return connection


def open_readonly(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(readonly_uri(path), uri=True, isolation_level=None)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection, whose errors are raised as StorageError."""
    with explaining(path), closing(open_readonly(path)) as connection:
        yield connection


@contextmanager
def copy_of(path: Path, copy: Path) -> Iterator[sqlite3.Connection]:
    """Copy a file that may be in use, page for page as it is at one moment. The copy is not synced."""
    with closing(sqlite3.connect(copy)) as target:
        target.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
        with closing(open_readonly(path)) as source:
            source.backup(target)  # in one step: in several, it would start again after each commit
        yield target


def readonly_uri(path: Path) -> str:
    """Call it just before each opening, which it prepares."""
    # Before SQLite sees it, which would take it for a new file and delete its log.
    if size_of(path) < _SMALLEST_PAGE:
        if path.exists():
            raise DamagedFile(path, "it is empty, or nearly")
        if log_size(path):
            raise DamagedFile(path, f"it is missing, and {log_of(path).name} is still there")
    make_room_to_open(path)
    return f"{path.absolute().as_uri()}?mode=ro"


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Raises the system's and SQLite's errors as StorageError or DamagedFile."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if flaw := damage_behind(error):
            raise DamagedFile(path, flaw) from error
        raise StorageError(f"cannot open {path.name}: {cause_of(error)}") from error


def check_format(path: Path) -> None:
    if _is_being_set_aside(path):
        raise DamagedFile(path, "it is being set aside")
    with explaining(path):
        if log_size(path) and is_damaged(log_of(path)):
            raise DamagedFile(path, f"a commit in {log_of(path).name} fails its checksum")
    # Read-only, because merely closing a writable connection would checkpoint into the file.
    with reading(path) as connection:
        application, version, page_size, objects = connection.execute(
            """SELECT *, (SELECT count(*) FROM sqlite_master)
            FROM pragma_application_id, pragma_user_version, pragma_page_size"""
        ).fetchone()
        if size_of(path) % page_size and not log_size(path):
            raise DamagedFile(path, "its end is cut off")
    check_is_ours(path, application if objects else APPLICATION_ID, version)


def check_is_ours(path: Path, application: int, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path.name} has format {version}, and this gateway reads up to {FORMAT_VERSION}: upgrade it"
        )
    if application != APPLICATION_ID:
        raise StorageError(f"{path.name} is another program's database")


def check_every_page(path: Path) -> None:
    with reading(path) as connection:
        (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedFile(path, verdict.splitlines()[-1])


def mark_as_suspect(path: Path) -> None:
    """Damage deep in a file does not show on opening it, so it has to be remembered."""
    with suppress(OSError):
        Path(f"{path}{_SUSPECT}").touch(mode=0o600)


def salvage_folder(path: Path) -> Path:
    return Path(f"{path}-salvage")


def close_without_checkpoint(path: Path, close: Callable[[], None]) -> None:
    """Holds a reader open meanwhile, because the last connection to close moves the log into the file."""
    with ExitStack() as stack:
        with suppress(sqlite3.Error):
            reader = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
            stack.enter_context(closing(reader)).execute("PRAGMA user_version")
        close()


def erase_file(path: Path) -> None:
    try:
        for suffix in ("-wal", "-shm", _SUSPECT, ""):  # a log with no file would count as damage
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        sync_folder(path.parent)
    except OSError as error:
        raise StorageError(f"cannot erase {path.name}: {error.strerror}") from error


def log_size(path: Path) -> int:
    return size_of(log_of(path))


def _is_being_set_aside(path: Path) -> bool:
    return (salvage_folder(path) / SALVAGE_REPORT).exists()


def log_of(path: Path) -> Path:
    return Path(f"{path}-wal")


def _create(path: Path) -> None:
    """It appears with its header or not at all, so an empty file is always a damaged one."""
    make_private_folder(path.parent)
    with suppress(FileExistsError), new_file(path) as draft, closing(sqlite3.connect(draft)) as connection:
        connection.executescript(
            f"""
            PRAGMA synchronous = OFF;
            PRAGMA journal_mode = OFF;
            PRAGMA auto_vacuum = INCREMENTAL;  -- can only be chosen while the file is empty
            PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = {FORMAT_VERSION};
            PRAGMA journal_mode = WAL;
            """
        )


def _check_if_suspect(path: Path) -> None:
    if (mark := Path(f"{path}{_SUSPECT}")).exists():
        status = path.stat()
        if flaw := _find_flaw(path, (status.st_ino, status.st_size, status.st_mtime_ns)):
            raise DamagedFile(path, flaw)
        mark.unlink(missing_ok=True)


@lru_cache(maxsize=1000)
def _find_flaw(path: Path, file_state: tuple[int, ...]) -> str | None:
    """Remembered until the file changes, or each client that tries again would have all of it read."""
    try:
        check_every_page(path)
    except DamagedFile as damage:
        return damage.flaw
    return None


def _prepare(connection: sqlite3.Connection, schema: Schema, pragmas: str) -> None:
    script = pending_script(connection, schema)
    if connection.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
        script += f"PRAGMA user_version = {FORMAT_VERSION}"
    connection.executescript(
        f"""
        PRAGMA journal_mode = WAL;   -- other programs can read while we write
        PRAGMA synchronous = FULL;   -- COMMIT returns only after fsync: the promise rests on this line
        PRAGMA fullfsync = ON;       -- on macOS a plain fsync does not reach the disk
        PRAGMA journal_size_limit = 16777216;
        PRAGMA temp_store = MEMORY;
        PRAGMA secure_delete = ON;   -- what is deleted is overwritten, which only some builds do by default
        {pragmas};
        BEGIN IMMEDIATE; {script}; COMMIT;
        """
    )
