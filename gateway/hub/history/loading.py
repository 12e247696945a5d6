"""Reading a hub's series, and the latest value of each, from its file."""

from gateway.hub.history.schema import FINEST, POINT_UNIT, exact
from gateway.hub.history.store import set_unit
from gateway.hub.series.catalog import CLOCK_SLACK_MS, Catalog, Series, Value
from gateway.storage import Database
from gateway.times import now_ms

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
_LAST_BUCKET = f"""
    SELECT max((SELECT max(ts) FROM buckets WHERE series = id AND width = {FINEST})) AS ts
    FROM series WHERE sensor_id = ?
"""


def load_catalog(database: Database) -> tuple[Catalog, dict[Series, list[Value]]]:
    """Also gives the values, in order, of each series that has several at its latest time."""
    catalog, now = Catalog(), now_ms()
    for row in database.sql("SELECT * FROM series"):
        series = catalog.add(row["id"], row["sensor_id"], row["metric"], row["unit"])
        series.unit, series.user_unit, series.newest_ts = row["common_unit"], row["user_unit"], now
    ties: dict[Series, list[Value]] = {}
    units: dict[Series, str | None] = {}
    for row in database.sql(_NEWEST_POINTS, {"soon": now + CLOCK_SLACK_MS}):
        series, ts = catalog.get_series(row["sensor_id"], row["metric"]), row["ts"]
        value, state = exact(row["value"], row["sent"]), series.sensor.state
        if series.latest and series.latest["ts"] == ts:
            ties.setdefault(series, [series.latest["value"]]).append(value)
        else:
            ties.pop(series, None)
        series.latest = state["metrics"][series.metric] = {"value": value, "unit": row["unit"], "ts": ts}
        series.newest_ts, series.last_ts, series.tie = max(series.newest_ts, ts), ts, row["tie"] or 0
        state["lastSeen"] = max(state["lastSeen"], min(ts, now))
        if series.unit is None:  # from format 1, whose owner has been seeing the latest reading's unit
            units[series] = row["own_unit"] or series.first_unit
    for series, unit in units.items():
        if unit:
            set_unit(database, series, unit)
    for sensor in catalog.sensors.values():
        if not sensor.state["metrics"]:  # retention has left it no reading
            sensor.state["lastSeen"] = database.sql(_LAST_BUCKET, (sensor.id,))[0]["ts"] or 0
    return catalog, ties
