"""Whole database files in the object store, compressed."""

import asyncio
import gzip
import io
import secrets
import shutil
import sqlite3
import tempfile
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, cast

from nats.js.api import ObjectMeta, ObjectMetaOptions

from gateway.cluster.founding import SNAPSHOTS
from gateway.cluster.jetstream import PATIENCE_SECONDS, JetStream, Unreachable
from gateway.storage.files import open_readonly

_CHUNK_BYTES = 512 * 1024
_GZIP_WINDOW = 31


def upload(nats: JetStream, key: str, database: Path) -> str:
    """Page for page as it is at one moment, while it may be in use. Gives the snapshot's name."""
    name = f"{key}.{secrets.token_hex(8)}"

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
            nats.run(put(file))
    return name


def download(nats: JetStream, name: str, file: BinaryIO) -> None:
    unpacker = _Unpacker(file)

    async def get() -> None:
        store = await nats.api.object_store(SNAPSHOTS)
        getting = asyncio.create_task(store.get(name, cast(io.BufferedIOBase, unpacker)))
        while not (await asyncio.wait([getting], timeout=PATIENCE_SECONDS / 4))[0]:
            if time.monotonic() - unpacker.last_write > 2 * PATIENCE_SECONDS:  # it would wait for ever
                getting.cancel()
                raise TimeoutError
        getting.result()

    nats.run(get())
    if not unpacker.is_whole:
        raise Unreachable("NATS gave only a part of a snapshot")


def discard(nats: JetStream, name: str) -> None:
    """If that fails, it only takes up room."""

    async def delete() -> None:
        await (await nats.api.object_store(SNAPSHOTS)).delete(name)

    with suppress(Unreachable):
        nats.run(delete())


class _Unpacker:
    def __init__(self, file: BinaryIO) -> None:
        self.last_write = time.monotonic()
        self._file = file
        self._gzip = zlib.decompressobj(_GZIP_WINDOW)

    @property
    def is_whole(self) -> bool:
        return self._gzip.eof

    def write(self, data: bytes) -> None:
        self._file.write(self._gzip.decompress(data))
        self.last_write = time.monotonic()
