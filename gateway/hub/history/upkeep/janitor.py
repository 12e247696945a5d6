"""Removing what has been deleted or has outlived its retention, in steps that never hold up a commit long."""

import asyncio
import math
import sqlite3
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from structlog.typing import FilteringBoundLogger

from gateway.agents.clock.steady_date import StoredDate
from gateway.hub.history.columns import Columns
from gateway.hub.history.layout import DAY, FINEST, HOUR, Span
from gateway.hub.history.tables import scans, sealed
from gateway.hub.history.tables.rewriting import Rewrite
from gateway.hub.history.tables.rollups import add_to, summarise_for_sealing
from gateway.hub.history.tables.scans import Rows
from gateway.hub.history.tables.views import chunks_between
from gateway.hub.history.upkeep import ageing
from gateway.hub.history.upkeep.packer import READERS, Packer
from gateway.hub.settings import Retention, RetentionRule
from gateway.storage import Database, Statement, StorageError
from gateway.storage.statements import as_json
from gateway.times import now_ms

ROUND_SECONDS = 3600
_RESUME_SECONDS = 60  # after sleep or a failure has cut a round short
_DAYS_PER_COMMIT = 20

_ROLLUPS = (*scans.SEALED, *(Rows(f"buckets WHERE width = {width} AND", "ts", 10) for width in (HOUR, DAY)))
_FIRST_READINGS = f"""
    SELECT * FROM (
        SELECT series.value, (SELECT min(ts) FROM (
            SELECT min(ts) AS ts FROM points WHERE series = series.value AND ts >= ?2 AND ts < ?3
            UNION ALL SELECT * FROM (
                SELECT first_ts FROM chunks c
                WHERE series = series.value AND {chunks_between("series.value", "?2", "?3")} LIMIT 1
            )
        )) AS first FROM json_each(?1) series
    ) WHERE first NOTNULL
"""


class Janitor:
    def __init__(
        self,
        database: Database,
        packer: Packer,
        retention: Retention,
        date: StoredDate,
        upgrade: Callable[[], Awaitable[bool]],
    ) -> None:
        self._date = date
        self._database = database
        self._packer = packer
        self._retention = retention
        self._upgrade = upgrade
        self._wanted = asyncio.Event()
        self._working = asyncio.Lock()
        self._is_unfinished = True
        self._unused_rules: list[RetentionRule] = []
        self._packed_sealed_on = 0  # the day

    @property
    def seconds_to_next_round(self) -> float:
        if self._is_unfinished or self._wanted.is_set():
            return _RESUME_SECONDS
        return ROUND_SECONDS if self._retention.deletes else math.inf

    def wake(self) -> None:
        self._wanted.set()

    async def erase_deleted(self) -> None:
        """Remove deleted series now, and leave no trace of them. Commits wait while the file is rewritten."""
        await self._database.flush()
        await self._remove_deleted_series()
        async with self._packer.lock:
            await self._database.checkpoint(vacuum=True)

    async def run(self, log: FilteringBoundLogger) -> None:
        if await self._packer.is_salvaging():
            return  # the hub starts again when that is done
        while True:
            self._wanted.clear()
            self._is_unfinished = True
            try:
                if await self.tidy():
                    for rule in self._unused_rules:  # it may be a typo, in a rule that was to keep something
                        log.warning("retention_rule_unused", sensor=rule.sensor, metric=rule.metric)
                self._is_unfinished = False
            except Exception as error:
                is_expected = isinstance(error, StorageError | sqlite3.Error)
                log.error("tidying_failed", error=str(error), exc_info=not is_expected)
            pause = _RESUME_SECONDS if self._is_unfinished else ROUND_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), pause)

    async def is_upgrading(self) -> bool:
        """Then a series may still be in mixed units, and have rollups of format 1."""
        return bool(await self._rows("SELECT 1 FROM gateway_series_to_upgrade LIMIT 1"))

    async def finish_upgrade(self) -> None:
        if await self.is_upgrading():
            await self.tidy()

    async def tidy(self) -> bool:
        """Says whether it removed anything."""
        async with self._working:
            await self._database.flush()
            removed = await self._remove_deleted_series()
            # Before retention, which would leave rollups in mixed units for good.
            if upgraded := await self._upgrade():
                await self.pack_sealed(await self._ids("series"), now_ms())
            if self._retention.deletes:
                removed |= await self._apply_retention()
            if removed or upgraded:
                await self._packer.give_space_back()
                await self._database.checkpoint()
            return removed

    async def _apply_retention(self) -> bool:
        removed, today = False, now_ms() // DAY
        for (raw_days, rollup_days), series in (
            await self._database.read(self._by_retention, READERS)
        ).items():
            for since, before in await self._old(raw_days, FINEST):
                removed |= await self.seal(series, since, before)
                if self._packed_sealed_on != today:
                    await self.pack_sealed(series, before)
            # Whole days at every width: the sealed buckets must last as long as the day that they guard.
            for since, before in await self._old(rollup_days, DAY):
                removed |= await self._remove(_ROLLUPS, (Span(each, since, before) for each in series))
        self._packed_sealed_on = today
        return removed

    def _by_retention(self, file: sqlite3.Connection) -> dict[tuple[float | None, float | None], list[int]]:
        groups, used = defaultdict(list), set()
        for series, sensor_id, metric in file.execute("SELECT id, sensor_id, metric FROM series"):
            periods = self._retention.periods_for(sensor_id, metric)
            groups[periods.raw_days, periods.rollup_days].append(series)
            used.add(periods)
        self._unused_rules = [rule for rule in self._retention.rules if rule not in used]
        return groups

    async def seal(self, series: list[int], since: int, before: int) -> bool:
        """Readings go, and their five-minute rollups are stored."""
        query = """SELECT 1 FROM journal WHERE ts >= ?2 AND ts < ?3
            AND series IN (SELECT value FROM json_each(?1)) LIMIT 1"""
        if await self._rows(query, as_json(series), since, before):
            await self._packer.pack_journal()
        firsts = await self._rows(_FIRST_READINGS, as_json(series), since, before)
        waiting = deque(Span(each, max(first, since), before) for each, first in firsts)
        while waiting:
            await self._packer.rewrite(partial(_seal_page, waiting))
        return bool(firsts)

    async def pack_sealed(self, series: list[int], before: int) -> None:
        def find(file: sqlite3.Connection) -> list[Span]:
            return [
                day for id in series for day in sealed.days_to_pack(file, Span(id, 0, before // DAY * DAY))
            ]

        days = await self._database.read(find, READERS)
        for start in range(0, len(days), _DAYS_PER_COMMIT):
            await self._packer.rewrite(partial(sealed.pack, days[start : start + _DAYS_PER_COMMIT]))

    async def _remove_deleted_series(self) -> bool:
        if not (series := await self._ids("deleted_series")):
            return False
        await self._packer.pack_journal()
        await self._remove((*scans.READINGS, *_ROLLUPS), map(Span, series))
        query = "DELETE FROM deleted_series WHERE id IN (SELECT value FROM json_each(?))"
        self._database.write(query, (as_json(series),))
        await self._database.flush()
        return True

    async def _remove(self, tables: Sequence[Rows], spans: Iterable[Span]) -> bool:
        waiting, removed = deque(spans), False

        def plan(file: sqlite3.Connection) -> list[Statement]:
            nonlocal removed
            deletions: list[Statement] = [
                (f"DELETE {rows.in_span}", span)
                for span in scans.next_page(waiting, tables, file)
                for rows in tables
                if file.execute(f"SELECT 1 {rows.in_span} LIMIT 1", span).fetchone()
            ]
            removed |= bool(deletions)
            return deletions

        while waiting:
            await self._packer.rewrite(plan)
        return removed

    async def _ids(self, table: str) -> list[int]:
        return [id for (id,) in await self._rows(f"SELECT id FROM {table}")]

    async def _rows(self, query: str, *parameters: object) -> list[tuple[int, ...]]:
        return await self._database.read(lambda file: file.execute(query, parameters).fetchall(), READERS)

    async def _old(self, days: float | None, width: int) -> list[tuple[int, int]]:
        if not days:
            return []
        log = self._date.copy_log()  # for another thread
        now = min(now_ms() / 1000, log.date)  # the clock may just have been set
        return await self._database.read(
            lambda file: ageing.old_spans(file, log, now, days * DAY / 1000, width)
        )


def _seal_page(waiting: deque[Span], file: sqlite3.Connection) -> list[Statement]:
    rewrite = Rewrite(file, scans.next_page(waiting, scans.READINGS, file))
    buckets = summarise_for_sealing(scans.with_series(rewrite.readings, rewrite.spans))
    return rewrite.repack(Columns.of_rows([])) + add_to([FINEST], buckets) + rewrite.mend_hours()
