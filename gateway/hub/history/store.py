"""Readings into the commit path. The schema explains the two tables that they pass through."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

import msgspec

from gateway.errors import NotFound
from gateway.hub.history.schema import FINEST, POINT_UNIT, SETTLE, exact
from gateway.hub.latest import CLOCK_SLACK_MS
from gateway.hub.readings import Reading, Value
from gateway.storage import Database
from gateway.times import now_ms

# Settling goes round the series in slices, so that no commit is long. A round takes this many readings.
SETTLE_POINTS = 50_000
_SLICES = 8
# Each series costs some pages a round, however few its readings, so more series make a round longer.
# Only up to a limit, because every reader scans what is unsettled.
_SERIES_PER_ROUND = 2_000
_MAX_ROUND_GROWTH = 4
# Python binds None ten times as slowly as a number, and holds the GIL meanwhile. So 0 stands for NULL.
_ROW = "(?,?,?,?,nullif(?,0),?,NULL)"
_ROW_WITH_SENT = "(?,?,?,?,nullif(?,0),?,?)"
_LARGEST_INTEGER = 2**63 - 1  # in SQLite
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
_UNIT_AT = " UNION ALL ".join(
    f"""SELECT {POINT_UNIT} AS unit FROM series s JOIN {table} p ON series = id
    WHERE sensor_id = :sensor_id AND metric = :metric AND ts = :ts"""
    for table in ("points", "recent_points")
)
# Of each series and table: the newest point, and the newest that is not dated in the future, which wins.
_NEWEST_POINTS = f"""
    SELECT sensor_id, metric, value, sent, {POINT_UNIT} AS unit, coalesce(p.unit, s.unit) AS own_unit, ts, tie
    FROM (
        SELECT series, ts, value, sent, points.unit, tie
        FROM series CROSS JOIN points ON series = id AND ts IN (
            (SELECT max(ts) FROM points WHERE series = id),
            (SELECT max(ts) FROM points WHERE series = id AND ts <= :soon)
        )
        UNION ALL
        SELECT series, ts, value, sent, unit, tie FROM recent_points
        WHERE (series, ts) IN (SELECT series, max(ts) FROM recent_points GROUP BY series, ts <= :soon)
    ) p JOIN series s ON series = id ORDER BY series, ts <= :soon, ts, tie
"""


class Series:
    __slots__ = (
        "first_unit",
        "id",
        "last_ts",
        "late_tie",
        "late_ts",
        "newest_ts",
        "tie",
        "unit",
        "user_unit",
    )

    def __init__(self, series_id: int, first_unit: str | None, newest_ts: int) -> None:
        self.id = series_id
        self.first_unit = first_unit  # which its points need not name
        self.unit = first_unit  # of its values
        self.user_unit: str | None = None
        self.newest_ts = newest_ts  # nothing later than this is stored
        self.last_ts = self.late_ts = -1
        self.tie = self.late_tie = 0


class ReadingStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sensors: dict[str, dict[str, Series]] = {}
        rows, now = database.sql("SELECT * FROM series"), now_ms()
        for row in rows:
            series = Series(row["id"], row["unit"], now)
            series.unit, series.user_unit = row["common_unit"], row["user_unit"]
            self._sensors.setdefault(row["sensor_id"], {})[row["metric"]] = series
        self.series_count = len(rows)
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
        self._with_sent: list[Value] = []
        self._is_due = False

    def load_newest(self) -> list[Reading]:
        """Call once, before `add`. It gives some readings of each series in turn, its latest last."""
        newest, units = [], {}
        for row in self._database.sql(_NEWEST_POINTS, {"soon": now_ms() + CLOCK_SLACK_MS}):
            series, ts = self._sensors[row["sensor_id"]][row["metric"]], row["ts"]
            series.newest_ts = max(series.newest_ts, ts)
            series.last_ts, series.tie = ts, row["tie"] or 0
            if series.unit is None:  # from format 1, whose owner has been seeing the latest reading's unit
                units[series] = row["own_unit"] or series.first_unit
            value = exact(row["value"], row["sent"])
            newest.append(Reading(row["sensor_id"], row["metric"], value, row["unit"], ts))
        for series, unit in units.items():
            if unit:
                self.set_unit(series, unit)
        return newest

    def find(self, sensor_id: str, metric: str) -> Series | None:
        return self.metrics_of(sensor_id).get(metric)

    def metrics_of(self, sensor_id: str) -> Mapping[str, Series]:
        return self._sensors.get(sensor_id, {})

    @property
    def sensor_ids(self) -> Collection[str]:
        return self._sensors.keys()

    def fits(self, readings: Sequence[Reading]) -> bool:
        """Whether each has its series already, and no other unit than that."""
        sensors = self._sensors
        try:
            for reading in readings:
                if sensors[reading.sensor_id][reading.metric].unit != reading.unit and reading.unit:
                    return False
        except KeyError:
            return False
        return True

    def add(self, readings: Sequence[Reading], now: int) -> None:
        """Put readings into the next commit. Where the user has set a unit, the reading is given it."""
        if not self._is_due:
            if not readings:
                return
            self._is_due = True
            self._database.before_commit(self._write)

        sensors, new = self._sensors, self._new
        for reading in readings:
            if reading.is_repeat:
                continue
            try:
                series = sensors[reading.sensor_id][reading.metric]
            except KeyError:
                series = self._create(reading)
            ts, serial, value = reading.ts, reading.serial, reading.value
            if ts is None:
                ts = now
            if ts >= series.last_ts:
                tie = series.tie = series.tie + 1 if ts == series.last_ts else 0
                series.last_ts = ts
            else:
                tie = series.late_tie = series.late_tie + 1 if ts == series.late_ts else 0
                series.late_ts = ts

            cells = new
            if ts > series.newest_ts:
                series.newest_ts = ts
            elif reading.ts is None:
                serial = self._serial = self._serial + 1
            else:
                cells = self._possible_repeats

            if reading.unit and not series.unit:
                self.set_unit(series, reading.unit)
            if reading.as_sent or (type(value) is int and value > _LARGEST_INTEGER):
                self._add_with_sent(series, ts, serial, tie, reading)
            else:
                unit = 0 if reading.unit == series.first_unit else reading.unit or ""
                cells += series.id, ts, serial, value, unit, tie
            if series.user_unit is not None and not isinstance(value, str):
                reading.unit = series.user_unit or None
        self._database.changed(_BYTES_PER_POINT * len(readings))

    def _add_with_sent(self, series: Series, ts: int, serial: int, tie: int, reading: Reading) -> None:
        sent, unit = reading.as_sent or (reading.value, reading.unit)
        is_too_large = isinstance(sent, int) and sent > _LARGEST_INTEGER
        if is_too_large:
            serial = serial << 12 | int(sent) & 0xFFF  # up to 2,048 neighbours come to the same float
        value = float(reading.value) if is_too_large else reading.value
        self._with_sent += series.id, ts, serial, value, unit or "", tie, str(sent) if is_too_large else sent

    def settle(self) -> None:
        """All series, now."""
        self._append()
        self._added = 0
        self._settle_slices(0, _SLICES)

    def set_unit(self, series: Series, unit: str) -> None:
        series.unit = unit
        self._database.write("UPDATE series SET common_unit = ? WHERE id = ?", (unit, series.id))

    def set_user_unit(self, sensor_id: str, metric: str, unit: str | None) -> None:
        if (series := self.find(sensor_id, metric)) is None:
            raise NotFound(f"The sensor {sensor_id!r} has no metric {metric!r}")
        series.user_unit = unit
        self._database.write("UPDATE series SET user_unit = ? WHERE id = ?", (unit, series.id))

    def unit_at(self, sensor_id: str, metric: str, ts: int) -> str | None:
        """The unit that a stored reading's value is shown with."""
        rows = self._database.sql(_UNIT_AT, {"sensor_id": sensor_id, "metric": metric, "ts": ts})
        return rows[-1]["unit"] if rows else None

    def delete(self, sensor_id: str, metrics: Collection[str]) -> None:
        """Their readings vanish at once. The janitor gives their room back."""
        known = self._sensors[sensor_id]
        ids = msgspec.json.encode([known.pop(metric).id for metric in metrics]).decode()
        if not known:
            del self._sensors[sensor_id]
        self.series_count -= len(metrics)
        self._append()
        self._database.write("INSERT INTO deleted_series SELECT value FROM json_each(?)", (ids,))
        self._database.write("DELETE FROM series WHERE id IN (SELECT value FROM json_each(?))", (ids,))

    def _create(self, reading: Reading) -> Series:
        self.series_count += 1
        self._last_series_id += 1
        series = Series(self._last_series_id, reading.unit, -1)
        self._sensors.setdefault(reading.sensor_id, {})[reading.metric] = series
        row = (series.id, reading.sensor_id, reading.metric, reading.unit, reading.unit)
        self._database.write("INSERT INTO series VALUES (?, ?, ?, ?, NULL, ?)", row)
        return series

    @property
    def _round_points(self) -> float:
        return SETTLE_POINTS * min(max(self.series_count / _SERIES_PER_ROUND, 1), _MAX_ROUND_GROWTH)

    def _write(self) -> None:
        self._is_due = False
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
        for template, row, cells in (
            (_APPEND, _ROW, self._new),
            (_APPEND_UNLESS_SETTLED, _ROW, self._possible_repeats),
            (_APPEND_UNLESS_SETTLED, _ROW_WITH_SENT, self._with_sent),
        ):
            if not cells:
                continue
            columns = row.count("?")
            for chunk in _chunks(cells, columns):
                self._database.write(_with_rows(template, row, len(chunk) // columns), chunk)
            self._added += len(cells) // columns
            self._database.tally.readings += len(cells) // columns
            cells.clear()


def _chunks(cells: list[Value], columns: int) -> Iterator[list[Value]]:
    """Many rows to a statement, which then runs without the GIL. Powers of two keep the statements few."""
    start = 0
    while rows := (len(cells) - start) // columns:
        end = start + min(1 << rows.bit_length() - 1, _MAX_ROWS_PER_STATEMENT) * columns
        yield cells[start:end]
        start = end


@cache
def _with_rows(template: str, row: str, rows: int) -> str:
    return template.format(rows=",".join([row] * rows))
