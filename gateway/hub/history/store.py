"""Readings into the commit path. The schema explains the two tables that they pass through."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from gateway.errors import NotFound, OverLimit
from gateway.hub.history.schema import FINEST, POINT_UNIT, SETTLE
from gateway.hub.latest import CLOCK_SLACK_MS
from gateway.hub.readings import Reading, Value
from gateway.limits import Limits
from gateway.storage import Database
from gateway.times import now_ms

# Settling goes round the series in slices, so that no commit is long. A round takes this many readings.
SETTLE_POINTS = 50_000
_SLICES = 8
# Each series costs some pages a round, however few its readings, so more series make a round longer.
# Only up to a limit, because every reader scans what is unsettled.
_SERIES_PER_ROUND = 2_000
_MAX_ROUND_GROWTH = 4
_COLUMNS = 6
# Python binds None ten times as slowly as a number, and holds the GIL meanwhile. So 0 stands for NULL.
_ROW = "(?,?,?,?,nullif(?,0),?)"
_MAX_ROWS_PER_STATEMENT = 512
_BYTES_PER_POINT = 64

_APPEND = "INSERT OR IGNORE INTO recent_points VALUES {rows}"
# Where retention has taken the raw rows, a repeat cannot be told from news, and must not count twice.
_APPEND_UNLESS_SETTLED = f"""
    INSERT OR IGNORE INTO recent_points SELECT * FROM (VALUES {{rows}}) WHERE NOT EXISTS (
        SELECT 1 FROM points WHERE series = column1 AND ts = column2 AND serial = column3 AND value = column4
    ) AND NOT EXISTS (
        SELECT 1 FROM buckets
        WHERE series = column1 AND width = {FINEST} AND ts = column2 / {FINEST} * {FINEST} AND sealed
    )
"""
# Of each series and table: the newest point, and the newest that is not dated in the future, which wins.
_NEWEST_POINTS = f"""
    SELECT sensor_id, metric, value, {POINT_UNIT} AS unit, ts FROM (
        SELECT series, ts, value, points.unit, tie FROM series CROSS JOIN points ON series = id AND ts IN (
            (SELECT max(ts) FROM points WHERE series = id),
            (SELECT max(ts) FROM points WHERE series = id AND ts <= :soon)
        )
        UNION ALL
        SELECT series, ts, value, unit, tie FROM recent_points
        WHERE (series, ts) IN (SELECT series, max(ts) FROM recent_points GROUP BY series, ts <= :soon)
    ) p JOIN series s ON series = id ORDER BY ts <= :soon, ts, tie
"""


class Sender(NamedTuple):
    """Whose share of new series something counts against. Many MQTT clients may use one token."""

    token: str | None = None
    client_id: str | None = None


class _Series:
    __slots__ = ("id", "last_ts", "newest_ts", "tie", "unit", "user_unit")

    def __init__(self, series_id: int, unit: str | None, user_unit: str | None, newest_ts: int) -> None:
        self.id = series_id
        self.unit = unit
        self.user_unit = user_unit
        self.newest_ts = newest_ts  # nothing later than this is stored
        self.last_ts = -1
        self.tie = 0


class ReadingStore:
    def __init__(self, database: Database, limits: Limits, sender: Callable[[], Sender] = Sender) -> None:
        """`sender` says who is adding, and is asked only when a series is new."""
        self._database = database
        self._sender = sender
        self._limits = limits
        self._sensors: dict[str, dict[str, _Series]] = {}
        rows, now = database.sql("SELECT * FROM series"), now_ms()
        for row in rows:
            series = _Series(row["id"], row["unit"], row["user_unit"], now)
            self._sensors.setdefault(row["sensor_id"], {})[row["metric"]] = series
        self._series_count = len(rows)
        self._created_by: Counter[Sender | str | None] = Counter()
        (totals,) = database.sql(
            """SELECT (SELECT count(*) FROM recent_points) AS unsettled,
                      (SELECT seq FROM sqlite_sequence WHERE name = 'series') AS last_id"""
        )
        # A hub that sleeps often never gets round its series, and settles them all once there is enough.
        self._added: int = totals["unsettled"] if totals["unsettled"] >= self._round_points else 0
        self._next_slice = 0
        self._last_series_id: int = totals["last_id"] or 0
        # A random start keeps serials apart across restarts, even if the clock has gone back.
        self._serial = secrets.randbits(46) + 1
        self._new: list[Value] = []
        self._possible_repeats: list[Value] = []

    def load_newest(self) -> list[Reading]:
        """Call once, before `add`. Of the readings that it gives for a series, the last is its latest."""
        rows = self._database.sql(_NEWEST_POINTS, {"soon": now_ms() + CLOCK_SLACK_MS})
        newest = [Reading(**row) for row in rows]
        for reading in newest:
            series = self._sensors[reading.sensor_id][reading.metric]
            series.newest_ts = max(series.newest_ts, reading.ts or 0)
        return newest

    def add(self, readings: Sequence[Reading], now: int) -> None:
        """Put readings into the next commit: all of them, or none if it raises.

        Where the user has set a unit, the reading is given it.
        """
        sensors, new = self._sensors, self._new
        try:
            for reading in readings:
                sensors[reading.sensor_id][reading.metric]
        except KeyError:
            self._create_series(readings, self._sender())
        if not new and not self._possible_repeats:
            if not readings:
                return
            self._database.before_commit(self._write)

        for reading in readings:
            series = sensors[reading.sensor_id][reading.metric]
            ts = now if reading.ts is None else reading.ts
            unit = 0 if reading.unit == series.unit else reading.unit or ""
            tie = series.tie = series.tie + 1 if ts == series.last_ts else 0
            series.last_ts = ts
            if ts > series.newest_ts:
                series.newest_ts = ts
                new += series.id, ts, reading.serial, reading.value, unit, tie
            elif reading.ts is None:
                self._serial += 1
                new += series.id, ts, self._serial, reading.value, unit, tie
            else:
                self._possible_repeats += series.id, ts, reading.serial, reading.value, unit, tie
            if series.user_unit is not None and not isinstance(reading.value, str):
                reading.unit = series.user_unit or None
        self._database.changed(_BYTES_PER_POINT * len(readings))

    def settle(self) -> None:
        """All series, now."""
        self._append()
        self._added = 0
        self._settle_slices(0, _SLICES)

    def set_user_unit(self, sensor_id: str, metric: str, unit: str | None) -> None:
        series = self._sensors.get(sensor_id, {}).get(metric)
        if series is None:
            raise NotFound(f"The sensor {sensor_id!r} has no metric {metric!r}")
        series.user_unit = unit
        self._database.write("UPDATE series SET user_unit = ? WHERE id = ?", (unit, series.id))

    def delete_sensor(self, sensor_id: str) -> None:
        """Its readings vanish at once. The janitor gives their room back."""
        if sensor_id not in self._sensors:
            raise NotFound(f"There is no sensor {sensor_id!r}")
        self._series_count -= len(self._sensors.pop(sensor_id))
        self._created_by.clear()  # whoever tidies up after a runaway device has dealt with it
        self._append()
        write, its_series = self._database.write, "SELECT id FROM series WHERE sensor_id = ?"
        write(f"INSERT INTO deleted_series {its_series}", (sensor_id,))
        write("DELETE FROM series WHERE sensor_id = ?", (sensor_id,))

    def _create_series(self, readings: Sequence[Reading], sender: Sender) -> None:
        new: dict[tuple[str, str], str | None] = {}
        for reading in readings:
            if reading.metric not in self._sensors.get(reading.sensor_id, ()):
                new.setdefault((reading.sensor_id, reading.metric), reading.unit)
        self._check_room(Counter(sensor_id for sensor_id, _ in new), sender)
        self._series_count += len(new)
        self._created_by[sender] += len(new)
        self._created_by[sender.token] += len(new)
        for (sensor_id, metric), unit in new.items():
            self._last_series_id += 1
            self._sensors.setdefault(sensor_id, {})[metric] = _Series(self._last_series_id, unit, None, -1)
            row = (self._last_series_id, sensor_id, metric, unit)
            self._database.write("INSERT INTO series VALUES (?, ?, ?, ?, NULL)", row)

    def _check_room(self, new_metrics: Counter[str], sender: Sender) -> None:
        limits, count = self._limits, new_metrics.total()
        if self._series_count + count > limits.series:
            raise OverLimit(f"The hub has reached its limit of {limits.series} series")
        # A restart or a new client id renews a share, so the last tenth is for tokens that ask for little.
        who, share, used = "client", limits.series_per_client, self._created_by[sender]
        if self._series_count + count > limits.series * 0.9:
            who, share, used = "token", max(share // 100, 1), self._created_by[sender.token]
        if used + count > share:
            raise OverLimit(f"This {who} has reached its limit of {share} new series")
        for sensor_id, added in new_metrics.items():
            if len(self._sensors.get(sensor_id, ())) + added > limits.metrics_per_sensor:
                raise OverLimit(f"{sensor_id!r} has reached the limit of {limits.metrics_per_sensor} metrics")

    @property
    def _round_points(self) -> float:
        return SETTLE_POINTS * min(max(self._series_count / _SERIES_PER_ROUND, 1), _MAX_ROUND_GROWTH)

    def _write(self) -> None:
        self._append()
        slices, rest = divmod(self._added, self._round_points / _SLICES)
        if not slices:
            return
        start, end = self._next_slice, self._next_slice + min(int(slices), _SLICES)
        self._added, self._next_slice = int(rest), end % _SLICES
        self._settle_slices(start, min(end, _SLICES))
        if end > _SLICES:
            self._settle_slices(0, end - _SLICES)

    def _settle_slices(self, start: int, end: int) -> None:
        ids = self._last_series_id
        where = {"first": ids * start // _SLICES + 1, "last": ids * end // _SLICES}
        for statement in SETTLE:
            self._database.write(statement, where)

    def _append(self) -> None:
        for template, cells in ((_APPEND, self._new), (_APPEND_UNLESS_SETTLED, self._possible_repeats)):
            for chunk in _chunks(cells):
                self._database.write(_with_rows(template, len(chunk) // _COLUMNS), chunk)
            self._added += len(cells) // _COLUMNS
            self._database.tally.readings += len(cells) // _COLUMNS
            cells.clear()


def _chunks(cells: list[Value]) -> Iterator[list[Value]]:
    """Many rows to a statement, which then runs without the GIL. Powers of two keep the statements few."""
    start = 0
    while rows := (len(cells) - start) // _COLUMNS:
        end = start + min(1 << rows.bit_length() - 1, _MAX_ROWS_PER_STATEMENT) * _COLUMNS
        yield cells[start:end]
        start = end


@cache
def _with_rows(template: str, rows: int) -> str:
    return template.format(rows=",".join([_ROW] * rows))
