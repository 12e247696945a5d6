"""When to pack the journal, and in which steps, so that no acknowledgement waits long for one.

A *round* takes every series' tail out of the journal, a few series to a commit. Between rounds, loose
readings are joined. All other work on packed readings takes turns with these, through `Packer.lock`.
"""

import asyncio
import shutil
import sqlite3
import sys
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from functools import partial

from structlog.typing import FilteringBoundLogger

from gateway.errors import Unavailable
from gateway.hub.history.arrays import np
from gateway.hub.history.columns import Columns
from gateway.hub.history.intake.journal import Journal, Snapshot, Tails
from gateway.hub.history.upkeep import joining, placing
from gateway.limits import MIB
from gateway.storage import Database, Readers, Statement, StorageError
from gateway.storage.salvage import is_being_filled
from gateway.storage.statements import write_all

# A round is due once the series that report have a chunk each. Within limits, as SQL scans the journal.
ROUND_READINGS = (12_000, 200_000)
_READINGS_PER_SERIES = 240

_STEP_READINGS = 5_000
_COST_OF_A_SERIES = 25  # in readings
_PAGES_PER_STEP = 250
_JOURNAL_PAGES = 3_000  # about as many as a full journal takes
_QUIET_SECONDS = 1
_LOW_DISK_BYTES = 32 * MIB
_RETRY_SECONDS = 5

READERS = Readers("packing", threads=1)


class Packer:
    def __init__(self, database: Database, journal: Journal) -> None:
        self.lock = asyncio.Lock()  # held by whoever changes chunks, points or buckets
        self._database = database
        self._journal = journal
        self._wanted = asyncio.Event()
        self._unpacked: list[int] = []  # the series that the round has yet to take
        self._to_join: dict[int, None] = {}
        self._may_be_salvaging = True
        self._has_freed_pages = False
        self._id_at_last_step = 0  # of the journal's newest row

    @property
    def is_due(self) -> bool:
        least, most = ROUND_READINGS
        return self._journal.count >= min(max(len(self._journal.tails) * _READINGS_PER_SERIES, least), most)

    def wake_if_due(self) -> None:
        if self.is_due:
            self._wanted.set()

    async def run(self, log: FilteringBoundLogger) -> None:
        while True:
            try:
                if self.is_due or self._journal.frozen or self._to_join:
                    await self.keep_up()
                elif await self._is_quiet():
                    await self.give_space_back(_JOURNAL_PAGES)
            except Exception as error:  # the readings are safe where they are
                is_expected = isinstance(error, StorageError | sqlite3.Error)
                log.error("packing_failed", error=str(error), exc_info=not is_expected)
                await asyncio.sleep(_RETRY_SECONDS)

    async def keep_up(self) -> None:
        """Do a round if one is due, and then the joins that are waiting."""
        await self.pack_journal(only_if_due=True)
        await self.join_loose()

    async def is_salvaging(self) -> bool:
        """Then old chunks are still being copied in, and a new one could overlap them."""
        if self._may_be_salvaging:
            self._may_be_salvaging = await asyncio.to_thread(is_being_filled, self._database.path)
        return self._may_be_salvaging

    async def refuse_if_salvaging(self) -> None:
        """For work that would take a part of the history for all of it."""
        if await self.is_salvaging():
            raise Unavailable("History is still being copied from a damaged file. Try again later.")

    async def rewrite(self, plan: Callable[[sqlite3.Connection], list[Statement]]) -> None:
        """Make one commit of the statements that `plan` works out from the file."""
        async with self.lock:
            await self._database.flush()
            await self.commit(await self._database.read(plan, READERS))

    async def commit(self, statements: list[Statement]) -> None:
        write_all(self._database, statements)
        await self._database.flush()
        # SQLite lets its log grow by megabytes, and could not empty it once that had filled the disk.
        if shutil.disk_usage(self._database.path.parent).free < _LOW_DISK_BYTES:
            await self._database.checkpoint()

    async def pack_journal(self, *, only_if_due: bool = False) -> None:
        """Pack every reading that the journal holds now."""
        async with self.lock:
            if self.is_due or self._journal.frozen or not only_if_due:
                await self._pack_journal()

    @asynccontextmanager
    async def with_journal_packed(self) -> AsyncIterator[None]:
        """Holds the lock. The tails then have only what came during the round."""
        async with self.lock:
            await self._pack_journal()
            yield

    def store_tail(self, series: int) -> None:
        """Store a series' tail as points before it is hidden, which makes its rows in the journal dead."""
        if tail := self._journal.tails.pop(series, None):
            readings = Columns.of_tails([tail], [series])
            ties = self._journal.last_id - len(readings) + np.arange(len(readings))
            write_all(self._database, placing.insert_points(readings, ties))

    async def pack_tail(self, series: int, others: Collection[int]) -> Snapshot:
        """Pack one series out of turn. Gives the tails of `others` at that same moment. Hold the lock."""
        journal = self._journal
        await self._finish_failed_round()
        snapshot = journal.snapshot(others)
        if tail := journal.tails.pop(series, None):
            journal.write()
            journal.taken = Tails(journal.last_id, {series: tail})
            try:
                await self._pack_tails(journal.taken, [series])
            except BaseException:
                journal.tails[series][:0], journal.taken = tail, None
                raise
        await self._database.flush()
        journal.taken = None
        return snapshot

    async def join_loose(self) -> None:
        """Join the series that have enough loose readings. It stops for a round that is due."""
        while self._to_join and not self.is_due:
            await self.rewrite(partial(joining.join_some, self._to_join))

    async def give_space_back(self, most_pages: int = sys.maxsize) -> None:
        self._has_freed_pages = False
        query = "PRAGMA freelist_count"
        (free_pages,) = await self._database.read(lambda file: file.execute(query).fetchone(), READERS)
        free_pages = min(free_pages, most_pages)
        while free_pages > 0:
            # Python would stop a longer vacuum after its first page.
            await self.commit([("PRAGMA incremental_vacuum(1)", ())] * min(free_pages, _PAGES_PER_STEP))
            free_pages -= _PAGES_PER_STEP

    async def _is_quiet(self) -> bool:
        """Waits for work, or until the pages that the last round freed are not about to be used again."""
        self._wanted.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wanted.wait(), _QUIET_SECONDS if self._has_freed_pages else None)
        return not self._wanted.is_set()

    async def _finish_failed_round(self) -> None:
        await self._database.flush()
        if self._journal.frozen:
            await self._finish_round(self._journal.frozen)

    async def _pack_journal(self) -> None:
        await self._finish_failed_round()
        frozen = self._journal.freeze()
        self._unpacked, self._id_at_last_step = sorted(frozen.by_series, reverse=True), frozen.last_id
        await self._finish_round(frozen)

    async def _finish_round(self, frozen: Tails) -> None:
        while self._unpacked:
            chosen, room = [], self._next_step_size()
            for series in reversed(self._unpacked):
                chosen.append(series)
                room -= len(frozen.by_series[series]) // 3 + _COST_OF_A_SERIES  # a reading is three cells
                if room <= 0:
                    break
            await self._pack_tails(frozen, chosen)
            del self._unpacked[-len(chosen) :]
        while (done := self._journal.deleted_to) < frozen.last_id:
            self._journal.delete_up_to(min(done + self._next_step_size(), frozen.last_id))
            await self._database.flush()
        self._journal.frozen, self._has_freed_pages = None, True
        self._wanted.set()

    def _next_step_size(self) -> int:
        """Steps grow with what arrives between them, so that a round ends before the next is due."""
        arrived, self._id_at_last_step = self._journal.last_id - self._id_at_last_step, self._journal.last_id
        return _STEP_READINGS + 4 * arrived

    async def _pack_tails(self, frozen: Tails, ids: list[int]) -> None:
        """On the event loop: while that is busy, a thread would wait for the GIL after each numpy call."""
        is_salvaging = await self.is_salvaging()  # first, since its last chunks must be among those found
        tails = placing.ChosenTails(frozen, ids)
        stored = await self._database.read(tails.look_up, READERS)
        statements, to_join = tails.place(stored, only_points=is_salvaging)
        write_all(self._database, statements)
        self._to_join |= dict.fromkeys(to_join)
