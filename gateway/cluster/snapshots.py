"""Whole database files in the object store, compressed.

They are read and deleted as messages of the store's stream. The library would read through a consumer,
which can be placed on a server that has just died, and would leave a marker for each deleted object.
"""

import gzip
import io
import secrets
import shutil
import sqlite3
import tempfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self, cast

import msgspec
from nats.js.api import ObjectMeta, ObjectMetaOptions

from gateway.cluster.founding import SNAPSHOTS
from gateway.cluster.jetstream import JetStream, Unreachable, key_of, name_of
from gateway.storage.files import open_readonly

STREAM = f"OBJ_{SNAPSHOTS}"
_CHUNKS = f"$O.{SNAPSHOTS}.C"  # a subject for each upload
_DESCRIPTIONS = f"$O.{SNAPSHOTS}.M"  # and one for each that was completed
_CHUNK_BYTES = 512 * 1024
_GZIP_WINDOW = 31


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

    async def put(packed: BinaryIO) -> None:
        options = ObjectMetaOptions(max_chunk_size=min(_CHUNK_BYTES, nats.max_message_bytes // 2))
        store = await nats.api.object_store(SNAPSHOTS)
        await store.put(name, cast(io.BufferedIOBase, packed), ObjectMeta(options=options))

    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".snapshot") as folder:
        copy, packed = Path(folder, "copy"), Path(folder, "packed")
        with closing(open_readonly(database)) as source, closing(sqlite3.connect(copy)) as target:
            target.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
            source.backup(target)
        with copy.open("rb") as plain, gzip.open(packed, "wb", compresslevel=1) as compressed:
            shutil.copyfileobj(plain, compressed, _CHUNK_BYTES)
        with packed.open("rb") as file:
            nats.run(put(file), progress=file.tell)
    return name


def download(nats: JetStream, name: str, file: BinaryIO) -> None:
    chunks, position = chunks_of(nats, name), 0
    unpacker = zlib.decompressobj(_GZIP_WINDOW)
    while not unpacker.eof:
        if not chunks or not (chunk := nats.next(STREAM, chunks, position)):
            raise Unreachable("NATS lacks some of the hub's snapshot")
        packed, position = chunk.data, chunk.sequence
        try:
            while plain := unpacker.decompress(packed, _CHUNK_BYTES):  # empty pages pack 200 to 1
                file.write(plain)
                packed = unpacker.unconsumed_tail
        except zlib.error:
            raise Unreachable("NATS gave a damaged snapshot") from None


def discard(nats: JetStream, name: str) -> None:
    if chunks := chunks_of(nats, name):
        nats.purge(STREAM, chunks)
        nats.purge(STREAM, f"{_DESCRIPTIONS}.{key_of(name)}")


def chunks_of(nats: JetStream, name: str) -> str | None:
    """Their subject."""
    description = nats.last(STREAM, f"{_DESCRIPTIONS}.{key_of(name)}")
    return f"{_CHUNKS}.{msgspec.json.decode(description.data)['nuid']}" if description else None


def names(nats: JetStream) -> list[str]:
    return [name_of(subject.rpartition(".")[2]) for subject in nats.subjects(STREAM, f"{_DESCRIPTIONS}.*")]


def uploads(nats: JetStream) -> dict[str, int]:
    """Complete or not: each one's subject, and how many chunks it has."""
    return nats.subjects(STREAM, f"{_CHUNKS}.*")
