"""Going over all of a series once: after an upgrade from format 1, or a salvage. The hub serves meanwhile.

Format 1 kept every reading in `points`, summed values in whichever unit each came in, and stored every
five-minute rollup. A salvage may have lost rollups. So each commit here packs a page of readings, converts
their units, sums their rollups again, and notes how far it got. It frees more room than it takes.
"""

import math
import sqlite3
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import NamedTuple

from structlog.typing import FilteringBoundLogger

from gateway.errors import OverLimit
from gateway.hub.history.arrays import np
from gateway.hub.history.columns import Columns
from gateway.hub.history.layout import DAY, END_OF_TIME, FINEST, HOUR, SCALE, Span
from gateway.hub.history.tables import scans
from gateway.hub.history.tables.rewriting import Change, Rewrite
from gateway.hub.history.tables.rollups import Bucket
from gateway.hub.history.upkeep.packer import READERS, Packer
from gateway.hub.series.readings import Reading
from gateway.hub.series.units import conversion
from gateway.storage import Database, Statement

_REPORT_SECONDS = 5
_FAR = 10  # a mean that conversion would take this many times further from the known values is left alone

_WAITING = f"""
    SELECT id, ifnull(done_to, {-END_OF_TIME}), (
        SELECT total(count) FROM buckets WHERE series = id AND width = {DAY} AND ts >= ifnull(done_to, 0)
    ), (SELECT total(count) FROM buckets WHERE series = id AND width = {DAY})
    FROM gateway_series_to_upgrade ORDER BY id
"""
_SERIES = """
    SELECT sensor_id, metric, unit, common_unit, user_unit, sealed_too
    FROM gateway_series_to_upgrade JOIN series USING (id) WHERE id = ?
"""
_OLDEST = "SELECT unit, value FROM points WHERE series = ? AND typeof(value) != 'text' ORDER BY ts LIMIT 1000"
_DELETE_UNSEALED = f"DELETE FROM buckets WHERE {scans.IN_SPAN} AND width = {FINEST} AND NOT sealed"


class _Series(NamedTuple):
    sensor_id: str = ""
    metric: str = ""
    first_unit: str | None = None
    unit: str | None = None
    user_unit: str | None = None
    sealed_too: bool = False

    def is_foreign(self, unit: str | None) -> bool:
        return bool(self.unit and unit) and unit not in (self.unit, self.user_unit)


class _Step(NamedTuple):
    statements: list[Statement]
    readings: int
    strays: list[Reading]  # in a unit of another quantity, so they need a series of their own


class Upgrade:
    def __init__(self, database: Database, packer: Packer, log: FilteringBoundLogger) -> None:
        self.percent: int | None = None  # while it runs
        self.store_anew: Callable[[list[Reading]], object] = lambda _: None
        self._database = database
        self._packer = packer
        self._log = log

    async def run(self) -> bool:
        """Says whether there was anything to do."""
        if not (rows := await self._database.read(lambda file: file.execute(_WAITING).fetchall(), READERS)):
            return False
        waiting = deque(Span(series, start) for series, start, _, _ in rows)
        left, total, reported = sum(row[2] for row in rows), sum(row[3] for row in rows), -math.inf
        try:
            await self._packer.pack_journal()
            while waiting:
                self.percent = min(int(100 - 100 * left / max(total, 1)), 99)
                if time.monotonic() > reported + _REPORT_SECONDS:
                    reported = time.monotonic()
                    self._log.info("upgrading_history", percent=self.percent)
                left -= await self._upgrade_page(waiting)
        finally:
            self.percent = None
        self._log.info("history_upgraded")
        return True

    async def _upgrade_page(self, waiting: deque[Span]) -> int:
        database = self._database
        async with self._packer.lock:
            await database.flush()
            spans = await database.read(partial(scans.next_page, waiting, scans.READINGS_AND_SEALED), READERS)
            step = await database.read(partial(_plan, spans, True), READERS)
            try:
                if step.strays:
                    names = {(each.sensor_id, each.metric, each.unit) for each in step.strays}
                    self.store_anew(step.strays)
                    for sensor_id, metric, unit in names:
                        self._log.warning("series_split", sensor=sensor_id, metric=metric, unit=unit)
            except OverLimit as error:
                self._log.warning("units_left_mixed", reason=str(error))
                step = await database.read(partial(_plan, spans, False), READERS)
            await self._packer.commit(step.statements)
        return step.readings


def _plan(spans: list[Span], may_move: bool, file: sqlite3.Connection) -> _Step:
    rewrite = Rewrite(file, spans)
    readings, strays = rewrite.readings, []
    is_kept = np.ones(len(readings), bool)
    bounds = np.searchsorted(readings.group, np.arange(len(spans) + 1)).tolist()
    hours: dict[int, Span] = {}
    changes: dict[int, Change] = {}
    statements: list[Statement] = []
    for group, span in enumerate(spans):
        series = _Series(*file.execute(_SERIES, (span.series,)).fetchone() or ())
        converted, left = _convert(readings, slice(*bounds[group : group + 2]), series)
        if left and may_move:
            is_kept[left] = False
            strays += _as_readings(readings[np.array(left)], series)
        convert = _for_sealed(file, span.series, series)
        if convert or converted or (left and may_move):
            hours[group], changes[group] = span.widened_to(HOUR), partial(map, convert) if convert else list
        else:  # an hour that goes on in the next page is summed with that
            hours[group] = span.widened_to(HOUR)._replace(end=span.end // HOUR * HOUR)

        statements.append((_DELETE_UNSEALED, span))
        if span.end == END_OF_TIME:
            statements.append(("DELETE FROM gateway_series_to_upgrade WHERE id = ?", (span.series,)))
        else:
            progress = "UPDATE gateway_series_to_upgrade SET done_to = ?, sealed_too = ? WHERE id = ?"
            statements.append((progress, (span.end, bool(convert), span.series)))
    kept = readings[is_kept]
    statements += rewrite.repack(kept) + rewrite.sum_again(kept, hours, changes)
    return _Step(statements, len(readings), strays)


def _convert(readings: Columns, run: slice, series: _Series) -> tuple[int, list[int]]:
    """Gives how many it has converted, and the indexes of those that cannot be."""
    converted, left = 0, []
    for stored_unit in set(readings.unit[run]):
        if not series.is_foreign(unit := series.first_unit if stored_unit is None else stored_unit):
            continue
        is_due = np.equal(readings.unit[run], np.array(stored_unit, object)) & np.isnan(
            readings.converted[run]
        )
        convert = conversion(unit, series.unit)
        for index in (run.start + np.flatnonzero(is_due & ~np.isnan(readings.sent[run]))).tolist():
            if convert and math.isfinite(number := convert(float(readings.sent[index]))):
                readings.converted[index] = number
                converted += 1
            else:
                left.append(index)
    return converted, sorted(left)


def _as_readings(strays: Columns, series: _Series) -> list[Reading]:
    readings, seen = [], Counter[tuple[int, object]]()
    for ts, value, unit in zip(strays.ts.tolist(), strays.values(), strays.unit, strict=True):
        readings.append(Reading(*series[:2], value, unit or series.first_unit, ts, serial=seen[ts, value]))
        seen[ts, value] += 1
    return readings


def _for_sealed(file: sqlite3.Connection, id: int, series: _Series) -> Callable[[Bucket], Bucket] | None:
    """Retention has taken a sealed bucket's readings, and their units with them.

    They are taken to have had the series' first unit, if the oldest that are left start in that and do not
    go back to it, and unless the bucket is plainly in the later unit already.
    """
    if not (series.sealed_too and series.is_foreign(series.first_unit)):
        return None
    convert, oldest = conversion(series.first_unit, series.unit), file.execute(_OLDEST, (id,)).fetchall()
    in_first_unit = [is_first for is_first, _ in groupby(unit is None for unit, _ in oldest)]
    if not convert or in_first_unit not in ([True], [True, False]):
        return None
    known = [convert(value) for unit, value in oldest if unit is None]
    low, high = min(known), max(known)

    def distance_from_known(value: float) -> float:
        return max(low - value, value - high, 0)

    def change(bucket: Bucket) -> Bucket:
        if bucket.min is None or bucket.max is None:
            return bucket
        mean = bucket.total / bucket.count * SCALE
        if distance_from_known(convert(mean)) > _FAR * (distance_from_known(mean) + high - low):
            return bucket
        total = convert(mean) / SCALE * bucket.count
        return bucket._replace(min=convert(bucket.min), max=convert(bucket.max), total=total)

    return change
