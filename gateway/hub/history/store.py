"""Readings into the commit path. The schema explains the two tables that they pass through."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from functools import cache

import msgspec

from gateway.counters import Counters
from gateway.hub.history.schema import FINEST, POINT_UNIT, SETTLE, SETTLE_NUMBERS
from gateway.hub.series.catalog import Catalog, Series
from gateway.hub.series.readings import Reading, Value
from gateway.storage import Database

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
_VALUE_COLUMN = 3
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
    WHERE id = :series AND ts = :ts"""
    for table in ("points", "recent_points")
)


def set_unit(database: Database, series: Series, unit: str) -> None:
    series.unit = unit
    database.write("UPDATE series SET common_unit = ? WHERE id = ?", (unit, series.id))


class ReadingStore:
    def __init__(self, database: Database, catalog: Catalog, counters: Counters) -> None:
        self._counters = counters
        self._database = database
        self._catalog = catalog
        (totals,) = database.sql(
            """SELECT (SELECT count(*) FROM recent_points) AS unsettled,
                      EXISTS (SELECT 1 FROM recent_points WHERE typeof(value) = 'text') AS has_text,
                      (SELECT seq FROM sqlite_sequence WHERE name = 'series') AS last_id"""
        )
        # A hub that sleeps often never gets round its series, and settles them all once there is enough.
        self._added: int = totals["unsettled"] if totals["unsettled"] >= self._round_points else 0
        self._next_slice = 0
        self._has_text = bool(totals["has_text"])  # without any, settling is spared a scan
        self._last_series_id: int = totals["last_id"] or 0
        # A random start keeps serials apart across restarts, even if the clock has gone back.
        self._serial = secrets.randbits(46) + 1
        self._new: list[Value] = []
        self._possible_repeats: list[Value] = []
        self._with_sent: list[Value] = []
        self._is_due = False

    def create_series(self, sensor_id: str, metric: str, unit: str | None) -> Series:
        self._last_series_id += 1
        row = (self._last_series_id, sensor_id, metric, unit, unit)
        self._database.write("INSERT INTO series VALUES (?, ?, ?, ?, NULL, ?)", row)
        return self._catalog.add(*row[:4])

    def add(self, readings: Sequence[Reading], now: int) -> None:
        """Put readings into the next commit. Where the user has set a unit, the reading is given it."""
        if not self._is_due:
            if not readings:
                return
            self._is_due = True
            self._database.before_commit(self._write)

        new = self._new
        for reading in readings:
            if reading.is_repeat:
                continue
            series, ts, serial, value = reading.series, reading.ts, reading.serial, reading.value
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

            if (unit := reading.unit) and not series.unit:
                set_unit(self._database, series, unit)
            if reading.as_sent or (type(value) is int and value > _LARGEST_INTEGER):
                self._add_with_sent(series, ts, serial, tie, reading)
            else:
                cells += series.id, ts, serial, value, 0 if unit == series.first_unit else unit or "", tie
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

    def set_user_unit(self, series: Series, unit: str | None) -> None:
        series.user_unit = unit
        self._database.write("UPDATE series SET user_unit = ? WHERE id = ?", (unit, series.id))
        if latest := series.latest:
            rows = self._database.sql(_UNIT_AT, {"series": series.id, "ts": latest["ts"]})
            latest["unit"] = rows[-1]["unit"] if rows else None

    def delete(self, deleted: Collection[Series]) -> None:
        """Their readings vanish at once. The janitor gives their room back."""
        for series in deleted:
            self._catalog.remove(series)
        ids = msgspec.json.encode([series.id for series in deleted]).decode()
        self._append()
        self._database.write("INSERT INTO deleted_series SELECT value FROM json_each(?)", (ids,))
        self._database.write("DELETE FROM series WHERE id IN (SELECT value FROM json_each(?))", (ids,))

    @property
    def _round_points(self) -> float:
        return SETTLE_POINTS * min(max(self._catalog.series_count / _SERIES_PER_ROUND, 1), _MAX_ROUND_GROWTH)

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
        for statement in SETTLE if self._has_text else SETTLE_NUMBERS:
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
            self._has_text = self._has_text or str in map(type, cells[_VALUE_COLUMN::columns])
            for chunk in _chunks(cells, columns):
                self._database.write(_with_rows(template, row, len(chunk) // columns), chunk)
            self._added += len(cells) // columns
            self._counters.readings += len(cells) // columns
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
