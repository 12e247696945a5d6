"""Copying the large tables of a damaged file in small steps, which can go on while the hub serves.

The new file's `gateway_salvage` has a row for each damaged file that is still being copied from. Each commit
holds its own position, so the copy survives a crash, and ends if the hub's file is replaced.
"""

import asyncio
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gateway.limits import MIB
from gateway.storage.database import Database
from gateway.storage.errors import StorageError
from gateway.storage.files import open_readonly
from gateway.storage.log_frames import PAGE_BYTES
from gateway.storage.migrations import Bulk
from gateway.storage.salvage.pages import PageFile
from gateway.storage.salvage.tables import Catalog, Table, columns_of, quoted
from gateway.storage.writer import Statement

JOBS = "gateway_salvage"
SCHEMA = f"CREATE TABLE IF NOT EXISTS {JOBS} (folder TEXT PRIMARY KEY, last_owner INTEGER, position INTEGER)"
SPARE_BYTES = 16 * MIB  # left for new readings
_PAGES_PER_STEP = 25
_STEPS_PER_REBUILD = 5


class Job(NamedTuple):
    folder: str
    last_owner: int  # higher ids have been given out since, so the damaged file's rows are not theirs
    position: int


class BulkCopy:
    def __init__(self, file: PageFile, bulk: Bulk, job: Job, target: sqlite3.Connection) -> None:
        self.catalog = Catalog(file)
        self._file = file
        self._bulk = bulk
        self._job = job
        self._position = job.position
        self._wanted = {name: columns_of(target, name) for name in bulk.tables}
        self._steps = islice(self._all_steps(), job.position, None)
        self.is_done = False

    def has_room(self, folder: Path) -> bool:
        """For all that is left: history must not fill the disk and stop new readings."""
        pages = max(self._file.count - self._position * _PAGES_PER_STEP, 0)
        return shutil.disk_usage(folder).free > pages * PAGE_BYTES + SPARE_BYTES

    def next_step(self) -> list[Statement]:
        if not (step := next(self._steps, None)):
            self.is_done = True
            return [(f"DELETE FROM {JOBS} WHERE folder = ?", [self._job.folder])]
        self._position += 1
        place = [self._position, self._job.folder]
        return [*step(), (f"UPDATE {JOBS} SET position = ? WHERE folder = ?", place)]

    def _all_steps(self) -> Iterator[Callable[[], list[Statement]]]:
        """Always in the same order. Those that are done already are skipped without being decoded."""
        count = 0
        for table in filter(None, map(self.catalog.tables.get, self._bulk.tables)):
            pages = table.tree.pages()
            while numbers := list(islice(pages, _PAGES_PER_STEP)):
                count += 1
                yield partial(self._copy, table, numbers)
        last = self._job.last_owner
        width = last * _STEPS_PER_REBUILD // max(count, 1) + 1
        for first in range(1, last + 1, width):
            owners = {"first": first, "last": first + width - 1}
            yield partial(list, [(statement, owners) for statement in self._bulk.rebuild])

    def _copy(self, table: Table, numbers: list[int]) -> list[Statement]:
        owner, owners = quoted(self._bulk.column), quoted(self._bulk.owners)
        is_owned = f"{owner} <= {self._job.last_owner:d} AND {owner} IN (SELECT rowid FROM {owners})"
        records = (record for number in numbers for record in table.tree.records_in(number))
        return list(table.inserts(records, self._wanted[table.name], is_owned))


def read_job(connection: sqlite3.Connection, folder: str) -> Job | None:
    if not columns_of(connection, JOBS):
        return None
    row = connection.execute(f"SELECT * FROM {JOBS} WHERE folder = ?", (folder,)).fetchone()
    return Job(*row) if row else None


def is_being_filled(path: Path) -> bool:
    with suppress(sqlite3.Error), closing(open_readonly(path)) as connection:
        return any(
            path.with_name(folder).exists() for folder, *_ in connection.execute(f"SELECT * FROM {JOBS}")
        )
    return False


async def copy_bulk(database: Database, folder: Path, bulk: Bulk) -> set[str]:
    """Gives the tables that had bad pages. After StorageError, call it again to go on."""
    await database.flush()
    if not (job := await database.read(partial(read_job, folder=folder.name))):
        return set()
    with await asyncio.to_thread(PageFile, folder / database.path.name) as file:
        copy = await database.read(partial(BulkCopy, file, bulk, job))
        while not copy.is_done:
            if not copy.has_room(folder):
                raise StorageError("the disk has no room for the history")
            statements = await asyncio.to_thread(copy.next_step)
            database.check_writable()
            for statement in statements:
                database.write(*statement)
            await database.flush()
    return copy.catalog.incomplete
