"""Moving readings out of the journal, and packing them, in steps that no acknowledgement waits long for.

A *round* takes every series' tail. A long one becomes full chunks. A short one stays *loose*: as a chunk that
is marked so, or as `points` if it is very short or came late. That is joined once its series has enough.
Either way, the same commit adds the readings to the rollups and marks their rows in the journal as dead.
"""

import asyncio
import shutil
import sqlite3
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import chain, islice

import msgspec
from structlog.typing import FilteringBoundLogger

from gateway.errors import Unavailable
from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.columns import Columns
from gateway.hub.history.intake.journal import Journal, Snapshot, Tails
from gateway.hub.history.layout import DAY, END_OF_TIME, HOUR, Span
from gateway.hub.history.tables import scans
from gateway.hub.history.tables.rewriting import Rewrite, insert_chunks
from gateway.hub.history.tables.rollups import add_to, summarise
from gateway.hub.history.tables.schema import FIRST_JOURNAL_ID, MAX_SERIAL
from gateway.hub.history.tables.views import chunks_between
from gateway.limits import MIB
from gateway.storage import Database, Readers, Statement, StorageError
from gateway.storage.salvage import is_being_filled
from gateway.storage.statements import NULL, as_json, with_cells, write_all

# A round is due once the series that report have a chunk each. Within limits, as SQL scans the journal.
ROUND_READINGS = (12_000, 200_000)
_READINGS_PER_SERIES = 240
LEAST_FOR_A_CHUNK = 4
LEAST_FOR_A_FULL_CHUNK = 120
LOOSE_TO_JOIN = 200

_STEP_READINGS = 5_000
_COST_OF_A_SERIES = 25  # in readings
_SERIES_PER_STEP = 50
_PAGES_PER_STEP = 250
_JOURNAL_PAGES = 3_000  # about its most
_QUIET_SECONDS = 1
_LOW_DISK_BYTES = 32 * MIB
_RETRY_SECONDS = 5

READERS = Readers("packing", threads=1)

_MOSTLY_LOOSE = (scans.READINGS[0]._replace(weight=40), scans.READINGS[1])
_LOOSE_CHUNKS = "chunks INDEXED BY loose_chunks WHERE is_loose"
_ID, _FIRST, _LAST = (f"(tail.value ->> {index})" for index in range(3))
_NEWEST_POINT = f"(SELECT max(ts) FROM points WHERE series = {_ID} AND ts BETWEEN {_FIRST} AND {_LAST})"
# Of each tail: from when it overlaps nothing, its first `tie`, how much of its series is loose, and whether
# that awaits its upgrade. In one row, since each row would cost the thread a wait for the GIL.
_PLACES = f"""
    SELECT json_group_array(json_array(
        max(
            ifnull({_NEWEST_POINT} + 1, {_FIRST}),
            ifnull((
                SELECT max(last_ts) FROM chunks c
                WHERE series = {_ID} AND {chunks_between(_ID, _FIRST, f"{_LAST} + 1")}
            ), {_FIRST})
        ),
        iif({_NEWEST_POINT} IS NULL, 0, max(ifnull(packed_to, 0), {FIRST_JOURNAL_ID})),
        (SELECT count(*) FROM (SELECT 1 FROM points WHERE series = {_ID} LIMIT ?2))
            + (SELECT ifnull(sum(count), 0) FROM {_LOOSE_CHUNKS} AND series = {_ID}),
        EXISTS (SELECT 1 FROM gateway_series_to_upgrade WHERE id = {_ID})
    )) FROM json_each(?1) tail LEFT JOIN series s ON s.id = {_ID}
"""
_INSERT_POINTS = """
    INSERT OR IGNORE INTO points (series, ts, serial, stored, unit, tie, converted, in_thousandths)
    SELECT *, 0 FROM (VALUES {rows})
"""
# From a series' first loose reading to the first full chunk that none belongs in, which is left as it is.
_LOOSE_RUN = f"""
    SELECT start, min(last + 1, ifnull((
        SELECT max(first_ts, start + 1) FROM chunks
        WHERE series = ?1 AND last_ts > start AND last_ts <= last AND NOT is_loose AND NOT EXISTS (
            SELECT 1 FROM points WHERE series = ?1 AND ts BETWEEN first_ts AND last_ts
        ) ORDER BY last_ts LIMIT 1
    ), {END_OF_TIME})) FROM (
        SELECT min(first) AS start, max(last) AS last FROM (
            SELECT (SELECT min(ts) FROM points WHERE series = ?1) AS first,
                (SELECT max(ts) FROM points WHERE series = ?1) AS last
            UNION ALL SELECT min(first_ts), max(last_ts) FROM {_LOOSE_CHUNKS} AND series = ?1
        )
    ) WHERE start NOTNULL
"""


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
        self._last_id = 0  # the journal's, at the last step

    @property
    def is_due(self) -> bool:
        least, most = ROUND_READINGS
        return self._journal.count >= min(max(len(self._journal.tails) * _READINGS_PER_SERIES, least), most)

    def check(self) -> None:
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
        """Do what is due."""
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
        """All that it holds now."""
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
        """Of a series that is being hidden, which makes its rows in the journal dead."""
        if tail := self._journal.tails.pop(series, None):
            readings = Columns.of_tails([tail], [series])
            ties = self._journal.last_id - len(readings) + np.arange(len(readings))
            write_all(self._database, _insert_points(readings, ties))

    async def pack_tail(self, series: int, others: Collection[int]) -> Snapshot:
        """Of one series. Gives the tails of `others` as they were when it was taken. Hold the lock."""
        journal = self._journal
        await self._database.flush()
        if journal.frozen:  # a round that has failed
            await self._finish_round(journal.frozen)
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
        """Of the series that have enough. The journal comes first."""
        while self._to_join and not self.is_due:
            await self.rewrite(partial(_join_loose, self._to_join))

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

    async def _pack_journal(self) -> None:
        await self._database.flush()
        if self._journal.frozen:  # a round that has failed
            await self._finish_round(self._journal.frozen)
        frozen = self._journal.freeze()
        self._unpacked, self._last_id = sorted(frozen.by_series, reverse=True), frozen.last_id
        await self._finish_round(frozen)

    async def _finish_round(self, frozen: Tails) -> None:
        while self._unpacked:
            chosen, room = [], self._next_step_size()
            for series in reversed(self._unpacked):
                chosen.append(series)
                if (room := room - len(frozen.by_series[series]) // 3 - _COST_OF_A_SERIES) <= 0:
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
        arrived, self._last_id = self._journal.last_id - self._last_id, self._journal.last_id
        return _STEP_READINGS + 4 * arrived

    async def _pack_tails(self, frozen: Tails, ids: list[int]) -> None:
        """On the event loop: while that is busy, a thread would wait for the GIL after each numpy call."""
        readings = Columns.in_order(Columns.of_tails([frozen.by_series[series] for series in ids], ids))
        tails, ts = Runs.of_equal(readings.group), readings.ts
        # To the end of its last hour, which has to be summed again if something in it is later.
        firsts, lasts = ts[tails.starts], ts[tails.ends - 1] // HOUR * HOUR + HOUR - 1
        asked = as_json(list(zip(ids, firsts.tolist(), lasts.tolist(), strict=True)))
        (places,) = await self._database.read(
            lambda file: file.execute(_PLACES, (asked, LOOSE_TO_JOIN)).fetchone(), READERS
        )
        free_from, first_tie, loose, awaits_upgrade = np.array(msgspec.json.decode(places)).T
        may_pack = (awaits_upgrade == 0) & (not await self.is_salvaging())

        is_free = ts >= tails.spread(free_from)
        packable = tails.spread(may_pack * tails.sum(is_free)) * is_free  # the length of each one's run
        is_point = packable < LEAST_FOR_A_CHUNK
        is_full = ~is_point & (packable >= LEAST_FOR_A_FULL_CHUNK)
        ties = Runs.of_equal(readings.group, ts).positions + tails.spread(first_tie)
        mark = "UPDATE series SET packed_to = ? WHERE id IN (SELECT value FROM json_each(?))"
        statements = [
            *insert_chunks(readings[is_full]),
            *insert_chunks(readings[~is_full & ~is_point], is_loose=True),
            *_insert_points(readings[is_point], ties[is_point]),
            *add_to([HOUR, DAY], summarise(readings, HOUR)),
            (mark, (frozen.last_id, as_json(ids))),
        ]
        write_all(self._database, statements)
        has_many = may_pack & (loose + tails.sum(~is_full) >= LOOSE_TO_JOIN)
        self._to_join |= dict.fromkeys(np.array(ids)[has_many].tolist())


def _insert_points(readings: Columns, ties: Array) -> list[Statement]:
    # It is part of the key, and `tie` is not.
    serials = np.where(readings.serial, readings.serial, np.where(ties, MAX_SERIAL + ties, 0))
    units = [NULL if unit is None else unit for unit in readings.unit]
    numbers = (array.tolist() for array in (readings.group, readings.ts, serials))
    columns = (*numbers, readings.stored_values(), units, ties.tolist(), readings.converted.tolist())
    return list(with_cells(_INSERT_POINTS, list(chain.from_iterable(zip(*columns, strict=True))), 7))


def _join_loose(waiting: dict[int, None], file: sqlite3.Connection) -> list[Statement]:
    """Some of each series' loose readings. One that has none left stops waiting."""
    spans = []
    for series in list(islice(waiting, _SERIES_PER_STEP)):
        if run := file.execute(_LOOSE_RUN, (series,)).fetchone():
            spans.append(Span(series, *run))
        else:
            del waiting[series]
    rewrite = Rewrite(file, scans.next_page(deque(spans), _MOSTLY_LOOSE, file))
    return rewrite.repack(rewrite.readings) + rewrite.mend_hours()
