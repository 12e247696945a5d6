"""Whole database files in the object store, compressed.

An object is a subject of chunks and a description, which are written and read here as plain messages.
The library would purge after a failed upload (see `JetStream.delete`), and read through a consumer, which
can be placed on a server that has just died.
"""

import base64
import hashlib
import io
import secrets
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self, cast

import msgspec
import zstandard
from nats.js.api import ObjectInfo

from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.setup import SNAPSHOTS
from gateway.cluster.jetstream.streams import JetStream, key_of, name_of
from gateway.storage import DamagedFile
from gateway.storage.files import copy_of

STREAM = f"OBJ_{SNAPSHOTS}"
_CHUNK_BYTES = 512 * 1024


class Origin(NamedTuple):
    """What a snapshot's name tells."""

    key: str  # of the instance
    writer: str
    after: int

    @classmethod
    def of(cls, name: str) -> Self:
        key, writer, after, _ = name.split(".")
        return cls(key, writer, int(after))


def upload(nats: JetStream, origin: Origin, database: Path) -> str:
    """Page for page as it is at one moment, while it may be in use. Gives the snapshot's name."""
    name = ".".join(map(str, [*origin, secrets.token_hex(4)]))

    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".snapshot") as folder:
        with copy_of(database, copy := Path(folder, "copy")) as target:
            # Or damage on this node's disk would take the place of the stream's good copy.
            if (verdict := target.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise DamagedFile(database, verdict.splitlines()[-1])
        with zstandard.ZstdCompressor(level=1, write_checksum=True).stream_reader(copy.open("rb")) as packed:
            _put(nats, name, packed)
    return name


def exists(nats: JetStream, name: str) -> bool:
    return nats.last(STREAM, _subjects(name)[1]) is not None


def download(nats: JetStream, name: str, file: BinaryIO) -> None:
    chunks = cast(BinaryIO, _Chunks(nats, name))
    try:
        file.writelines(zstandard.ZstdDecompressor().read_to_iter(chunks, write_size=_CHUNK_BYTES))
    except zstandard.ZstdError:
        raise Unreachable("NATS gave a damaged snapshot") from None


class _Chunks:
    """Read only until the compressed data is whole, so that to run out of them is a failure."""

    def __init__(self, nats: JetStream, name: str) -> None:
        chunks, description = _subjects(name)
        first, end = nats.next(STREAM, chunks, 0), nats.last(STREAM, description)
        self._coming = (
            nats.walk(STREAM, chunks, first.sequence - 1, end.sequence) if first and end else iter(())
        )
        self._chunk = io.BytesIO()

    def read(self, size: int) -> bytes:
        """Never more than `size`: zstandard copies it into a buffer of that length, unchecked."""
        while not (data := self._chunk.read(size)):
            if not (stored := next(self._coming, None)):
                raise Unreachable("NATS lacks some of the hub's snapshot")
            self._chunk = io.BytesIO(stored.data)
        return data


def discard(nats: JetStream, name: str) -> None:
    for subject in reversed(_subjects(name)):
        nats.delete(STREAM, subject)


def names(nats: JetStream) -> set[str]:
    """Also of uploads that are under way, or were cut short."""
    return {name_of(subject.rpartition(".")[2]) for subject in nats.subjects(STREAM)}


def _put(nats: JetStream, name: str, file: BinaryIO) -> None:
    (chunks, description), digest, count = _subjects(name), hashlib.sha256(), 0
    while chunk := file.read(min(_CHUNK_BYTES, nats.max_message_bytes // 2)):
        nats.append(chunks, chunk)
        digest.update(chunk)
        count += 1
    info = ObjectInfo(name=name, bucket=SNAPSHOTS, nuid=key_of(name), size=file.tell(), chunks=count)
    info.digest = f"SHA-256={base64.urlsafe_b64encode(digest.digest()).decode()}"
    nats.append(description, msgspec.json.encode(info.as_dict()))


def _subjects(name: str) -> tuple[str, str]:
    """Of its chunks, and of its description."""
    return f"$O.{SNAPSHOTS}.C.{key_of(name)}", f"$O.{SNAPSHOTS}.M.{key_of(name)}"
