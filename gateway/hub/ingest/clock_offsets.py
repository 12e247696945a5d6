"""Telling a device's wrong clock from a backlog, and putting its times right.

A backlog catches up: its times advance faster than ours. A wrong clock stays wrong by the same amount. So
once two reports that are dated in the future, or before the sensor's latest, have kept pace with our own
clock, that amount is taken off the times that follow. It is fixed, so that a repeat gets the same time.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gateway.hub.series.catalog import CLOCK_SLACK_MS
from gateway.hub.series.readings import Reading
from gateway.storage import Database, Migrations
from gateway.times import YEAR_2020_MS

_TABLE = """
CREATE TABLE IF NOT EXISTS clock_offsets (
    sensor_id TEXT PRIMARY KEY, ms INTEGER NOT NULL, since INTEGER NOT NULL
) WITHOUT ROWID
"""
SCHEMA = Migrations("clock_offsets", (_TABLE,))

_LEAST_EVIDENCE_MS = 500
_PACE_TOLERANCE = 0.2
_SECOND_MS = 1000


class _Offset(NamedTuple):
    ms: int
    since: int  # by the wrong clock. Earlier times were stamped before it went wrong.

    def applies_to(self, ts: int, now: int) -> bool:
        soon = now + CLOCK_SLACK_MS
        return (ts >= self.since or ts > soon) and ts - self.ms <= soon


class _Report(NamedTuple):
    ts: int
    arrived: int


class ClockOffsets:
    def __init__(self, database: Database) -> None:
        self._database = database
        rows = database.sql("SELECT * FROM clock_offsets")
        self._offsets = {row["sensor_id"]: _Offset(row["ms"], row["since"]) for row in rows}
        self._suspects: dict[str, _Report] = {}

    def correct(self, readings: Sequence[Reading], now: int, *, allows_future: bool) -> Collection[str]:
        """Correct the times of one message or call. Gives the sensors that sent any."""
        newest: dict[str, Reading] = {}
        for reading in readings:
            if reading.ts is not None and reading.ts >= (
                newest.setdefault(reading.sensor_id, reading).ts or 0
            ):
                newest[reading.sensor_id] = reading
        offsets = {
            sensor_id: offset
            for sensor_id, reading in newest.items()
            if (offset := self._judge(reading, now, allows_future))
        }
        if offsets:
            for reading in readings:
                offset = offsets.get(reading.sensor_id)
                if offset and reading.ts is not None and offset.applies_to(reading.ts, now):
                    reading.ts -= offset.ms
        return newest.keys()

    def is_off(self, sensor_id: str) -> bool:
        return sensor_id in self._offsets

    def forget(self, sensor_id: str) -> None:
        self._suspects.pop(sensor_id, None)
        if self._offsets.pop(sensor_id, None):
            self._database.write("DELETE FROM clock_offsets WHERE sensor_id = ?", (sensor_id,))

    def _judge(self, reading: Reading, now: int, allows_future: bool) -> _Offset | None:
        sensor_id, ts = reading.sensor_id, reading.ts or 0
        is_on_time = abs(ts - now) <= CLOCK_SLACK_MS
        offset = self._offsets.get(sensor_id)
        if is_on_time and not offset and sensor_id not in self._suspects:
            return None
        latest = reading.series.latest
        if latest is None or now < YEAR_2020_MS:  # until our own clock is set, it is no measure
            return None if is_on_time else offset
        if offset and (not offset.applies_to(ts, now) or (is_on_time and ts - offset.ms < latest["ts"])):
            if ts > latest["ts"]:  # the clock has been set again
                self.forget(sensor_id)
            offset = None

        if offset:
            is_suspect = ts - offset.ms < now - CLOCK_SLACK_MS
        else:
            is_suspect = not is_on_time and (ts < latest["ts"] if ts < now else not allows_future)
        if not is_suspect:
            self._suspects.pop(sensor_id, None)
        elif first := self._kept_pace_with(sensor_id, _Report(ts, now)):
            if is_on_time:
                self.forget(sensor_id)
                return None
            offset = self._offsets[sensor_id] = _Offset(ts - now, first.ts)
            self._database.write("REPLACE INTO clock_offsets VALUES (?, ?, ?)", (sensor_id, *offset))
        return offset

    def _kept_pace_with(self, sensor_id: str, report: _Report) -> _Report | None:
        """The earlier report since which the sensor's clock has run as ours has, if that is long enough."""
        first = self._suspects.setdefault(sensor_id, report)
        ours, theirs = report.arrived - first.arrived, report.ts - first.ts
        if not theirs:  # a repeat
            return None
        rounding = 0 if report.ts % _SECOND_MS or first.ts % _SECOND_MS else _SECOND_MS
        least = max(_LEAST_EVIDENCE_MS, 2 * rounding)
        if abs(theirs - ours) > rounding + _PACE_TOLERANCE * max(ours, least):
            self._suspects[sensor_id] = report
        elif ours >= least:
            return self._suspects.pop(sensor_id)
        return None
