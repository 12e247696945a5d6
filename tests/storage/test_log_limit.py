"""The log starts over, however the file is read."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from gateway.limits import MIB, Limits
from gateway.storage import Database, Readers, readers
from gateway.storage.files import log_size

READERS = Readers("test", threads=2)


@pytest.fixture
async def database(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "LOG_GROWTH_BYTES", 20 * MIB)
    database = Database(tmp_path / "test.db", "CREATE TABLE items (id INTEGER PRIMARY KEY, value)", Limits())
    await database.open()
    yield database
    await database.close()


async def write_a_mebibyte(database):
    database.write("REPLACE INTO items VALUES (0, randomblob(?))", (MIB,))
    await database.flush()


async def test_reads_that_always_overlap_do_not_keep_the_log_growing(database):
    sizes = []

    def read_during_three_writes(file):
        file.execute("BEGIN").execute("SELECT count(*) FROM items").fetchone()
        until = min(len(sizes) + 3, 100)
        while len(sizes) < until:
            time.sleep(0.001)

    async def keep_reading():
        while len(sizes) < 100:
            await database.read(read_during_three_writes, READERS)

    async with asyncio.TaskGroup() as readers:
        for _ in range(100):
            if len(sizes) < 3:
                readers.create_task(keep_reading())
            await write_a_mebibyte(database)
            sizes.append(log_size(database.path))
            await asyncio.sleep(0.005)
    assert 20 * MIB < max(sizes) < 120 * MIB  # of the 200 that are written to it


async def test_a_log_that_another_program_holds_costs_one_pause_and_no_urgent_read_waits(
    database, monkeypatch
):
    def count(file):
        return file.execute("SELECT count(*) FROM items").fetchone()

    with closing(sqlite3.connect(database.path)) as other:
        count(other.execute("BEGIN"))
        for _ in range(22):
            await write_a_mebibyte(database)
        monkeypatch.setattr(readers, "_PAUSE_SECONDS", 3600)
        waiting = asyncio.create_task(database.read(count, READERS))
        assert await database.read(count) == (1,)
        assert not (await asyncio.wait([waiting], timeout=0.1))[0]
        waiting.cancel()

        for seconds in (0.05, 3600):
            monkeypatch.setattr(readers, "_PAUSE_SECONDS", seconds)
            assert await database.read(count, READERS) == (1,)
