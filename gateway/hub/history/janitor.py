"""Removing what has been deleted or has outlived its retention, in steps that never hold up a commit long."""

import asyncio
import math
import sqlite3
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from structlog.typing import FilteringBoundLogger

from gateway.agents.clock.steady_date import StoredDate
from gateway.hub.history.ageing import Span, old_spans
from gateway.hub.history.schema import FINEST, WIDTHS
from gateway.hub.history.store import ReadingStore
from gateway.hub.settings import Retention
from gateway.limits import DAY
from gateway.storage import Database, StorageError
from gateway.times import now_ms

ROUND_SECONDS = 3600
_RESUME_SECONDS = 60  # after sleep has cut a round short
ROWS_PER_COMMIT = 20_000
_SERIES_PER_COMMIT = 200
_PAGES_PER_COMMIT = 1_000
_END_OF_TIME = 2**62

_SEAL = f"""
    UPDATE buckets SET sealed = 1 WHERE series = :series AND width = {FINEST} AND ts < :before
    AND ts > (SELECT min(ts) FROM points WHERE series = :series AND ts >= :since) - {FINEST}
"""


class _Rows(NamedTuple):
    """The rows of one table, and for `buckets` of one width, that belong to the series `:series`."""

    source: str
    seals: bool = False

    @property
    def older(self) -> str:
        return f"FROM {self.source} series = :series AND ts >= :since AND ts < :before"


_POINTS = _Rows("points WHERE", seals=True)
_BUCKETS = [_Rows(f"buckets WHERE width = {width} AND") for width in WIDTHS]


class Janitor:
    def __init__(
        self, database: Database, store: ReadingStore, retention: Retention, date: StoredDate
    ) -> None:
        self._date = date
        self._database = database
        self._store = store
        self._retention = retention
        self._wanted = asyncio.Event()
        self._working = asyncio.Lock()
        self._is_tidying = True

    @property
    def seconds_to_next_round(self) -> float:
        if self._is_tidying or self._wanted.is_set():
            return _RESUME_SECONDS
        return ROUND_SECONDS if self._retention.raw_days or self._retention.rollup_days else math.inf

    def wake(self) -> None:
        self._wanted.set()

    async def erase_deleted(self) -> None:
        """Remove deleted series now, and leave no trace of them. Commits wait while the file is rewritten."""
        async with self._working:
            await self._database.flush()
            await self._remove_deleted_series()
            await self._database.checkpoint(vacuum=True)

    async def run(self, log: FilteringBoundLogger) -> None:
        while True:
            self._wanted.clear()
            self._is_tidying = True
            try:
                async with self._working:
                    await self.tidy()
            except (StorageError, sqlite3.Error) as error:
                log.error("tidying_failed", error=str(error))
            self._is_tidying = False
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), ROUND_SECONDS)

    async def tidy(self) -> None:
        await self._database.flush()
        removed = await self._remove_deleted_series()
        for span in await self._old(self._retention.raw_days, FINEST):
            unsettled = "SELECT 1 FROM recent_points WHERE ts >= ? AND ts < ? LIMIT 1"
            if await self._value(unsettled, *span):
                await self._settle()  # so that they are in the rollups before they go
            removed |= await self._remove(_POINTS, await self._ids("series"), span)
        # Whole days at every width: the sealed buckets must last as long as the day that they guard.
        for span in await self._old(self._retention.rollup_days, WIDTHS[0]):
            series = await self._ids("series")
            for buckets in _BUCKETS:
                removed |= await self._remove(buckets, series, span)
        if removed:
            await self._give_space_back()

    async def _remove_deleted_series(self) -> bool:
        if not (series := await self._ids("deleted_series")):
            return False
        await self._settle()
        for rows in (_POINTS, *_BUCKETS):
            await self._remove(rows, series, (-_END_OF_TIME, _END_OF_TIME))
        for series_id in series:
            self._database.write("DELETE FROM deleted_series WHERE id = ?", (series_id,))
        await self._database.flush()
        return True

    async def _remove(self, rows: _Rows, series: list[int], span: Span) -> bool:
        since, before = span
        waiting, removed = list(series), False
        while waiting:
            for series_id, cut in await self._database.read(partial(_plan, rows, waiting, since, before)):
                where = {"series": series_id, "since": since, "before": cut}
                if rows.seals:
                    self._database.write(_SEAL, where)
                self._database.write(f"DELETE {rows.older}", where)
                removed = True
            await self._database.flush()
        return removed

    async def _settle(self) -> None:
        self._store.settle()
        await self._database.flush()

    async def _give_space_back(self) -> None:
        for _ in range(0, await self._value("PRAGMA freelist_count"), _PAGES_PER_COMMIT):
            for _ in range(_PAGES_PER_COMMIT):  # Python would stop a longer vacuum after its first page
                self._database.write("PRAGMA incremental_vacuum(1)")
            await self._database.flush()
        await self._database.checkpoint()

    async def _ids(self, table: str) -> list[int]:
        return await self._database.read(
            lambda file: [id for (id,) in file.execute(f"SELECT id FROM {table}")]
        )

    async def _value(self, query: str, *parameters: int) -> int:
        row = await self._database.read(lambda file: file.execute(query, parameters).fetchone())
        return int(row[0]) if row else 0

    async def _old(self, days: float | None, width: int) -> list[Span]:
        if not days:
            return []
        log = self._date.copy_log()  # for another thread
        now = min(now_ms() / 1000, log.date)  # the clock may just have been set
        return await self._database.read(lambda file: old_spans(file, log, now, days * DAY, width))


def _plan(
    rows: _Rows, waiting: list[int], since: int, before: int, file: sqlite3.Connection
) -> list[tuple[int, int]]:
    """One commit's work: series, and up to when to delete from each. Takes finished ones off `waiting`."""
    plan: list[tuple[int, int]] = []
    budget = ROWS_PER_COMMIT
    while waiting and budget > 0 and len(plan) < _SERIES_PER_COMMIT:
        series = waiting[-1]
        count, last = file.execute(
            f"SELECT count(*), max(ts) FROM (SELECT ts {rows.older} ORDER BY ts LIMIT :budget)",
            {"series": series, "since": since, "before": before, "budget": budget},
        ).fetchone()
        if count:
            plan.append((series, min(before, (last // FINEST + 1) * FINEST)))  # whole buckets only
        if count < budget:
            waiting.pop()
        budget -= count
    return plan
