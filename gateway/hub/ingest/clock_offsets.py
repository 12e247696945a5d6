"""Telling a device's wrong clock from a backlog, and putting its times right.

A backlog catches up: its times advance faster than ours. A wrong clock stays wrong by the same amount. So
once some reports in a row are dated in the future, or before the sensor's latest, and have kept pace with our
own clock, that amount is taken off the times that follow. It is fixed, so that a repeat gets the same time.

A backlog can keep pace by chance, and its times must not be changed. So it takes more reports where one is
likelier: soon after the sensor has sent one, and from a program, which means the times that it gives.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from gateway.agents import Message
from gateway.hub.series.catalog import CLOCK_SLACK_MS
from gateway.hub.series.readings import Reading
from gateway.storage import Database, Migrations
from gateway.times import YEAR_2020_MS

_TABLE = """
CREATE TABLE IF NOT EXISTS gateway_clock_offsets (
    sensor_id TEXT PRIMARY KEY, ms INTEGER NOT NULL, since INTEGER NOT NULL, noticed INTEGER NOT NULL
) WITHOUT ROWID
"""
SCHEMA = Migrations("clock_offsets", (_TABLE,))

_SECOND_MS = 1000
_REPORTS = 3
_REPORTS_IF_FAR_APART = 2
_FAR_APART_MS = 10_000
_REPORTS_IN_DOUBT = 6
_DOUBT_MS = 600_000  # after a sign of a backlog
_MIN_SPAN_MS = 500
_JITTER_MS = 300
_PACE_TOLERANCE = 0.1
_CATCHING_UP_MS = 2000
_STOPPED_MS = 4000
_LARGEST_ERROR_OF_A_PROGRAM_MS = 26 * 3_600_000  # the span of all time zones


class _Offset(NamedTuple):
    ms: int
    since: int  # by the wrong clock. Earlier times were stamped before it went wrong.
    noticed: int  # the same. Times between the two are stored as they came, and must be if they come again.

    def applies_to(self, ts: int, now: int) -> bool:
        """A clock drifts slowly. Times that soon run ahead of ours were a backlog after all."""
        slack = min(_CATCHING_UP_MS + abs(ts - self.since) // 100, CLOCK_SLACK_MS)
        is_wrong = ts >= self.noticed or (ts < self.since and ts > now + CLOCK_SLACK_MS)
        return is_wrong and ts - self.ms <= now + slack


class _Run(Struct):
    """Suspect reports in a row, that have kept pace with our clock since the first."""

    ts: int
    arrived: int
    last_ts: int
    values: int  # a hash of the last one's
    reports: int = 1


class ClockOffsets:
    def __init__(self, database: Database) -> None:
        self._database = database
        rows = database.sql("SELECT * FROM gateway_clock_offsets")
        self._offsets = {row["sensor_id"]: _Offset(row["ms"], row["since"], row["noticed"]) for row in rows}
        self._stopped_at: dict[str, int] = {}
        self._runs: dict[str, _Run] = {}
        self._backlog_seen: dict[str, int] = {}

    def correct(self, readings: Sequence[Reading], message: Message | None, now: int) -> Collection[str]:
        """Correct the times of one message or call. Gives the sensors that sent any."""
        by_sensor: defaultdict[str, list[Reading]] = defaultdict(list)
        for reading in readings:
            if reading.ts is not None:
                by_sensor[reading.sensor_id].append(reading)
        for sensor_id, timed in by_sensor.items():
            arrived = now
            # What waited at another gateway keeps the pace at which it arrived there.
            if message and message.sent_at_us and not timed[0].serial:
                arrived = min(message.sent_at_us // 1000, now)
            offset = self._judge(sensor_id, timed, arrived, is_call=not message)
            if offset or sensor_id in self._stopped_at:
                for reading in timed:
                    if reading.ts == self._stopped_at.get(sensor_id):
                        reading.ts = arrived
                    elif offset and reading.ts is not None and offset.applies_to(reading.ts, arrived):
                        reading.ts -= offset.ms
        return by_sensor.keys()

    def doubts_any(self, sensor_ids: Iterable[str]) -> bool:
        for sensor_id in sensor_ids:
            if sensor_id in self._runs or sensor_id in self._offsets or sensor_id in self._stopped_at:
                return True
        return False

    def is_off(self, sensor_id: str) -> bool:
        return sensor_id in self._offsets or sensor_id in self._stopped_at

    def copy(self, sensor_id: str, new_id: str) -> None:
        if offset := self._offsets.get(sensor_id):
            self._offsets[new_id] = offset
            self._database.write("REPLACE INTO gateway_clock_offsets VALUES (?, ?, ?, ?)", (new_id, *offset))

    def forget(self, sensor_id: str) -> None:
        for remembered in (self._stopped_at, self._runs, self._backlog_seen):
            remembered.pop(sensor_id, None)
        if self._offsets.pop(sensor_id, None):
            self._database.write("DELETE FROM gateway_clock_offsets WHERE sensor_id = ?", (sensor_id,))

    def _judge(self, sensor_id: str, timed: list[Reading], now: int, *, is_call: bool) -> _Offset | None:
        newest = max(timed, key=_time_of)
        ts, latest, offset = newest.ts or 0, newest.series.latest, self._offsets.get(sensor_id)
        if sensor_id in self._stopped_at:
            if ts == self._stopped_at[sensor_id]:
                return None
            del self._stopped_at[sensor_id]
        is_on_time = abs(ts - now) <= CLOCK_SLACK_MS
        if (offset and not latest) or now < YEAR_2020_MS:  # until our own clock is set, it is no measure
            return None if is_on_time else offset
        latest_ts = latest["ts"] if latest else 0
        if offset and (not offset.applies_to(ts, now) or (is_on_time and ts - offset.ms < latest_ts)):
            if ts > latest_ts and not offset.since <= ts < offset.noticed:  # set again, or it never was wrong
                self.forget(sensor_id)
                self._backlog_seen[sensor_id] = now
            offset = None

        if offset:
            is_suspect = ts - offset.ms < now - CLOCK_SLACK_MS
        elif is_on_time or ts < now:
            is_suspect = ts < latest_ts and not (is_call and now - ts > _LARGEST_ERROR_OF_A_PROGRAM_MS)
        else:  # a program may mean the future, and so does a message whose times reach from near to far
            is_suspect = not is_call and ts - (min(timed, key=_time_of).ts or 0) < (ts - now) / 2
        if not is_suspect:
            if self._runs.pop(sensor_id, None):
                self._backlog_seen[sensor_id] = now
        elif run := self._extend_run(sensor_id, timed, ts, now, is_call):
            return self._conclude(timed, ts, run, now)
        return offset

    def _extend_run(
        self, sensor_id: str, timed: list[Reading], ts: int, now: int, is_call: bool
    ) -> _Run | None:
        """Gives the run once it is long enough to be believed."""
        values = hash(tuple(reading.value for reading in timed))
        run = self._runs.setdefault(sensor_id, _Run(ts, now, ts, values))
        ours, theirs = now - run.arrived, ts - run.ts
        # The first, or a repeat, which is no evidence and must get the time that it had before.
        if (ts, values) == (run.last_ts, run.values) or run.ts <= ts < run.last_ts:
            return None
        rounding = 0 if ts % _SECOND_MS or run.ts % _SECOND_MS else _SECOND_MS
        if theirs and abs(theirs - ours) > rounding + max(_JITTER_MS, _PACE_TOLERANCE * ours):
            if abs(theirs) - ours > _CATCHING_UP_MS:
                self._backlog_seen[sensor_id] = now
            self._runs[sensor_id] = _Run(ts, now, ts, values)
            return None
        run.reports, run.last_ts, run.values = run.reports + 1, ts, values

        if is_call or now - self._backlog_seen.get(sensor_id, 0) < _DOUBT_MS:
            needed = _REPORTS_IN_DOUBT
        else:
            needed = _REPORTS_IF_FAR_APART if theirs >= _FAR_APART_MS else _REPORTS
        span = max(_MIN_SPAN_MS, 2 * rounding) if theirs else _STOPPED_MS
        is_meant = is_call and not theirs  # as when a program corrects one old value again and again
        return self._runs.pop(sensor_id) if run.reports >= needed and ours >= span and not is_meant else None

    def _conclude(self, timed: list[Reading], ts: int, run: _Run, now: int) -> _Offset | None:
        sensor = timed[0].series.sensor
        self.forget(sensor.id)
        if ts == run.ts:
            self._stopped_at[sensor.id] = ts
        elif abs(ts - now) > CLOCK_SLACK_MS:
            offset = self._offsets[sensor.id] = _Offset(
                ts - now, run.ts, max(min(timed, key=_time_of).ts or 0, run.ts)
            )
            self._database.write(
                "REPLACE INTO gateway_clock_offsets VALUES (?, ?, ?, ?)", (sensor.id, *offset)
            )
            return offset
        else:  # it is right now, so it was ahead before
            for series in sensor.series.values():
                if series.latest and series.latest["ts"] > ts:
                    series.ahead_since = now
        return None


_time_of = attrgetter("ts")
