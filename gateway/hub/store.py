"""Readings on disk.

Keeping each series together would make a commit touch one page for every series in it. So readings
are first appended to `recent_points`, in time order, and now and then move to `points` in bulk. The
view `readings` shows both.

A point's key is all four columns. `serial` is 0, so a repeat of the same series, time and value is one
row, except for a reading stamped on arrival that might collide with an earlier one: that gets a
number of its own, so it is never taken for a repeat.
"""

import secrets
from collections.abc import Iterator, Sequence
from functools import cache

from gateway.errors import OverLimit
from gateway.hub.readings import MAX_NAME_CHARACTERS, Reading, Value
from gateway.storage import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS series (
    id INTEGER PRIMARY KEY, sensor_id TEXT NOT NULL, metric TEXT NOT NULL, unit TEXT
);
CREATE INDEX IF NOT EXISTS series_by_name ON series (sensor_id, metric);
CREATE TABLE IF NOT EXISTS points (
    series INTEGER, ts INTEGER, serial INTEGER, value, PRIMARY KEY (series, ts, serial, value)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recent_points (
    series INTEGER, ts INTEGER, serial INTEGER, value, PRIMARY KEY (ts, series, serial, value)
) WITHOUT ROWID;
CREATE VIEW IF NOT EXISTS readings (sensor_id, metric, value, unit, ts) AS
    SELECT sensor_id, metric, value, unit, ts FROM series JOIN points ON series = id
    UNION ALL
    SELECT sensor_id, metric, value, unit, ts FROM series JOIN recent_points ON series = id
"""

SETTLE_POINTS = 50_000
_COLUMNS = 4
_MAX_ROWS_PER_STATEMENT = 512
_BYTES_PER_POINT = 64

_APPEND = "INSERT OR IGNORE INTO recent_points VALUES {rows}"
_APPEND_UNLESS_SETTLED = """
    INSERT OR IGNORE INTO recent_points SELECT * FROM (VALUES {rows}) WHERE NOT EXISTS (
        SELECT 1 FROM points WHERE series = column1 AND ts = column2 AND serial = 0 AND value = column4
    )
"""
_NEWEST_POINTS = """
    SELECT sensor_id, metric, value, unit, ts FROM (
        SELECT points.* FROM series CROSS JOIN points
        ON series = id AND ts = (SELECT max(ts) FROM points WHERE series = id)
        UNION ALL
        SELECT * FROM recent_points
        WHERE (series, ts) IN (SELECT series, max(ts) FROM recent_points GROUP BY 1)
    ) JOIN series ON series = id ORDER BY ts, serial
"""

SeriesKey = tuple[str, str, str | None]  # sensor id, metric, unit


class _Series:
    __slots__ = ("id", "newest_ts")

    def __init__(self, series_id: int) -> None:
        self.id = series_id
        self.newest_ts = -1


class ReadingStore:
    def __init__(self, database: Database, max_series: int) -> None:
        self._database = database
        self._max_series = max_series
        self._series: dict[SeriesKey, _Series] = {
            (row["sensor_id"], row["metric"], row["unit"]): _Series(row["id"])
            for row in database.sql("SELECT * FROM series")
        }
        self._last_series_id = max((series.id for series in self._series.values()), default=0)
        self._unsettled: int = database.sql("SELECT count(*) AS n FROM recent_points")[0]["n"]
        # A random start keeps serials apart across restarts, even if the clock has gone back.
        self._serial = secrets.randbits(46) + 1
        self._new: list[Value] = []
        self._possible_repeats: list[Value] = []

    def load_newest(self) -> list[Reading]:
        """Call once, before `add`. Gives the newest reading of each series, oldest first."""
        newest = [Reading(**row) for row in self._database.sql(_NEWEST_POINTS)]
        for reading in newest:
            self._series[reading.sensor_id, reading.metric, reading.unit].newest_ts = reading.ts or 0
        return newest

    def add(self, readings: Sequence[Reading], now: int) -> None:
        """Put readings into the next commit: all of them, or none if it raises."""
        try:
            found = [self._series[r.sensor_id, r.metric, r.unit] for r in readings]
        except KeyError:
            self._create_series(readings)
            found = [self._series[r.sensor_id, r.metric, r.unit] for r in readings]
        if not found:
            return
        if not self._new and not self._possible_repeats:
            self._database.before_commit(self._write)

        for reading, series in zip(readings, found, strict=True):
            ts = now if reading.ts is None else reading.ts
            if ts > series.newest_ts:
                series.newest_ts = ts
                self._new += series.id, ts, 0, reading.value
            elif reading.ts is None:
                self._serial += 1
                self._new += series.id, ts, self._serial, reading.value
            else:
                self._possible_repeats += series.id, ts, 0, reading.value
        self._database.changed(_BYTES_PER_POINT * len(found))

    def _create_series(self, readings: Sequence[Reading]) -> None:
        keys = dict.fromkeys((r.sensor_id, r.metric, r.unit) for r in readings)
        new = [key for key in keys if key not in self._series]
        if len(self._series) + len(new) > self._max_series:
            raise OverLimit(f"The hub has reached its limit of {self._max_series} series")
        if any(max(len(sensor_id), len(metric)) > MAX_NAME_CHARACTERS for sensor_id, metric, _ in new):
            raise OverLimit(f"A sensor id or metric has at most {MAX_NAME_CHARACTERS} characters")
        for key in new:
            self._last_series_id += 1
            self._series[key] = _Series(self._last_series_id)
            self._database.write("INSERT INTO series VALUES (?, ?, ?, ?)", (self._last_series_id, *key))

    def _write(self) -> None:
        write = self._database.write
        for template, values in ((_APPEND, self._new), (_APPEND_UNLESS_SETTLED, self._possible_repeats)):
            for chunk in _chunks(values):
                write(_with_rows(template, len(chunk) // _COLUMNS), chunk)
            self._unsettled += len(values) // _COLUMNS
            values.clear()
        if self._unsettled >= SETTLE_POINTS:
            self._unsettled = 0
            write("INSERT OR IGNORE INTO points SELECT * FROM recent_points ORDER BY series, ts, serial")
            write("DELETE FROM recent_points")


def _chunks(values: list[Value]) -> Iterator[list[Value]]:
    """Many rows to a statement, which then runs without the GIL. Powers of two keep the statements few."""
    start = 0
    while rows := (len(values) - start) // _COLUMNS:
        end = start + min(1 << rows.bit_length() - 1, _MAX_ROWS_PER_STATEMENT) * _COLUMNS
        yield values[start:end]
        start = end


@cache
def _with_rows(template: str, rows: int) -> str:
    return template.format(rows=",".join(["(?,?,?,?)"] * rows))
