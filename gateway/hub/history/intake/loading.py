"""Reading a hub's series, and the latest value of each, from its file."""

import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import Any

import msgspec

from gateway.hub.history.columns import in_series_unit
from gateway.hub.history.layout import FINEST
from gateway.hub.history.tables import views
from gateway.hub.history.tables.views import chunks_between
from gateway.hub.series.calibration import UNCALIBRATED, Calibration
from gateway.hub.series.catalog import CLOCK_SLACK_MS, Catalog, Sensor, Series, Value
from gateway.hub.series.units import conversion
from gateway.storage import Database
from gateway.times import now_ms

_LAST_CHUNK = "SELECT max(last_ts) FROM chunks WHERE series = s.id"
_LAST_POINT = "SELECT max(ts) FROM points WHERE series = s.id"
# Of each series and table: the newest readings, and the newest that are not dated in the future, which win.
_NEWEST = (
    views.chunk_readings(f"last_ts = ({_LAST_CHUNK})", "i >= count - last_count AND last_ts > :soon"),
    views.chunk_readings(f"last_ts = ({_LAST_CHUNK} AND last_ts <= :soon)", "i >= count - last_count"),
    views.chunk_readings(chunks_between("s.id", ":soon + 1", ":soon + 1"), "ts <= :soon"),
    f"{views.POINTS} AND ts IN (({_LAST_POINT}), ({_LAST_POINT} AND ts <= :soon))",
    f"""{views.JOURNAL} WHERE (j.series, ts) IN (
        SELECT series, max(ts) FROM journal GROUP BY series, ts <= :soon
    )""",
)
_COLUMNS = f"series, ts, value, converted, {views.SHOWN_UNIT} AS unit, ifnull(unit, series_unit), place"
_LAST_SEALED = f"""max(
    ifnull((SELECT max(ts) FROM buckets WHERE series = series.id AND width = {FINEST}), -1),
    ifnull((
        SELECT last_ts FROM sealed_chunks WHERE series = series.id AND field = 'count' ORDER BY day DESC
    ), -1)
)"""
_SERIES = (
    f"SELECT id, sensor_id, metric, unit, common_unit, user_unit, calibration, {_LAST_SEALED} FROM series"
)
_LAST_UNITS = """
    SELECT unit FROM (
        SELECT * FROM (SELECT ts, unit FROM points WHERE series = ?1 ORDER BY ts DESC LIMIT 9)
        UNION ALL SELECT ts, unit FROM journal WHERE series = ?1
    ) ORDER BY ts DESC LIMIT 9
"""


def load_catalog(database: Database) -> tuple[Catalog, dict[Series, list[Value]]]:
    """Also gives the values, in order, of each series that has several at its latest time."""
    catalog, ties, units = database.peek(partial(_load, now_ms()))
    for series, unit in units.items():
        if unit:
            set_unit(database, series, unit)
    return catalog, ties


def reload_latest(database: Database, series: Series) -> None:
    """After its history has been changed."""
    now = now_ms()
    where = {"series": series.id, "soon": now + CLOCK_SLACK_MS}
    query = f"SELECT {_COLUMNS} FROM ({{}}) WHERE series = :series ORDER BY place"
    rows = [row for source in _NEWEST for row in database.sql(query.format(source), where)]
    (last_sealed,) = database.sql(f"SELECT {_LAST_SEALED} AS ts FROM series WHERE id = ?", (series.id,))
    sealed_to = min(last_sealed["ts"] + FINEST - 1, now) if last_sealed["ts"] >= 0 else -1
    series.newest_ts = max([sealed_to, *(row["ts"] for row in rows)])
    metrics, before = series.sensor.state["metrics"], series.latest
    if last := max(reversed(rows), key=lambda row: (row["ts"] <= where["soon"], row["ts"]), default=None):
        series.set_latest(in_series_unit(last["value"], last["converted"]), last["unit"], last["ts"])
    else:
        series.latest = None
        metrics.pop(series.metric, None)
    if series.latest != before:
        series.ahead_since = None


def set_unit(database: Database, series: Series, unit: str) -> None:
    series.unit = unit
    database.write("UPDATE series SET common_unit = ? WHERE id = ?", (unit, series.id))


def read_calibration(json: str | None) -> Calibration:
    return msgspec.json.decode(json, type=Calibration) if json else UNCALIBRATED


def latest_unit(database: Database, series: int, ts: int) -> str | None:
    """That of the last reading at this time, before any conversion for display."""
    sources = views.chunk_readings(chunks_between("s.id", ":ts", ":ts + 1")), views.POINTS, views.JOURNAL
    unit: str | None = None
    for source in sources:
        query = f"SELECT {_COLUMNS} FROM ({source}) WHERE series = :series AND ts = :ts ORDER BY place"
        for row in database.sql(query, {"series": series, "ts": ts}):
            unit = row["unit"]
    return unit


def _load(
    now: int, file: sqlite3.Connection
) -> tuple[Catalog, dict[Series, list[Value]], dict[Series, str | None]]:
    catalog, by_id = Catalog(), {}
    last_sealed: dict[Sensor, int] = {}
    for id, sensor_id, metric, first_unit, unit, user_unit, calibration, sealed_at in file.execute(_SERIES):
        series = by_id[id] = catalog.add(id, sensor_id, metric, first_unit)
        series.unit = unit
        if calibration or user_unit is not None:
            series.adjust(user_unit, read_calibration(calibration))
        if sealed_at >= 0:
            series.newest_ts = min(sealed_at + FINEST - 1, now)
            last_sealed[series.sensor] = max(sealed_at, last_sealed.get(series.sensor, 0))

    ties: dict[Series, list[Value]] = {}
    units: dict[Series, str | None] = {}
    for id, ts, stored, converted, unit, own_unit, _ in _newest_last(file, now + CLOCK_SLACK_MS):
        series, value = by_id[id], in_series_unit(stored, converted)
        if series.latest and series.latest["ts"] == ts and (before := series.uncalibrated) is not None:
            ties.setdefault(series, [before]).append(value)
        else:
            ties.pop(series, None)
        state = series.sensor.state
        series.set_latest(value, unit, ts)
        series.newest_ts = max(series.newest_ts, ts)
        state["lastSeen"] = max(state["lastSeen"], min(ts, now))
        if series.unit is None:  # from format 1, whose owner has been seeing the latest reading's unit
            units[series] = own_unit or series.first_unit
    for sensor, sealed_at in last_sealed.items():
        if not sensor.state["metrics"]:  # retention has left it no reading
            sensor.state["lastSeen"] = sealed_at
    return catalog, ties, {series: _unless_stray(file, series, unit) for series, unit in units.items()}


def _unless_stray(file: sqlite3.Connection, series: Series, latest_unit: str | None) -> str | None:
    """One last reading of another quantity must not take the series from its history and its rules."""
    if not latest_unit or series.first_unit in (None, latest_unit):
        return latest_unit
    units = [unit or series.first_unit for (unit,) in file.execute(_LAST_UNITS, (series.id,)) if unit != ""]
    usual = max(units, key=units.count, default=None)
    return usual if usual and not conversion(latest_unit, usual) else latest_unit


def _newest_last(file: sqlite3.Connection, soon: int) -> Iterable[tuple[Any, ...]]:
    query = "SELECT {} FROM ({}) ORDER BY place"
    rows = [row for source in _NEWEST for row in file.execute(query.format(_COLUMNS, source), {"soon": soon})]
    return sorted(rows, key=lambda row: (row[0], row[1] <= soon, row[1]))
