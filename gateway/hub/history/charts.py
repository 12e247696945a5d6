"""One series over a range of time, in no more points than were asked for."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gateway.errors import NotFound
from gateway.hub.history.schema import FINEST, POINT_ORDER, SCALE, WIDTHS, exact
from gateway.hub.series.readings import Value


class SeriesName(Struct, rename="camel", forbid_unknown_fields=True):
    sensor_id: str
    metric: str = "value"


class Point(Struct):
    ts: int
    value: Value


class Summary(Struct, omit_defaults=True):
    """The numbers from `ts` for one step, and the last text."""

    ts: int
    count: int
    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    text: str | None = None


class SeriesHistory(Struct, rename="camel"):
    sensor_id: str
    metric: str
    unit: str | None
    step: int  # in milliseconds; 0 if the points are the readings themselves
    points: list[Point] | list[Summary]


_RAW = """
    SELECT ts, tie, value, sent FROM {table} WHERE series = :series AND ts >= :start AND ts < :end
    ORDER BY ts LIMIT :limit
"""
_FIRST_TIME = f"""
    SELECT min(ts) FROM (
        SELECT min(ts) AS ts FROM buckets WHERE series = :series AND width = {FINEST}
        UNION ALL SELECT min(ts) FROM recent_points WHERE series = :series
    )
"""
_FROM_POINTS = f"""
    SELECT ts, typeof(value) != 'text' AS count, iif(typeof(value) = 'text', NULL, value) AS min,
        iif(typeof(value) = 'text', NULL, value) AS max,
        iif(typeof(value) = 'text', 0, value / {SCALE}) AS total,
        iif(typeof(value) = 'text', value, NULL) AS text, {POINT_ORDER} AS text_order
    FROM {{table}} WHERE series = :series AND ts >= {{start}} AND ts < {{end}}
"""
# Where no rollup is fine enough. Summed a step at a time, points need no sorting, which is most of the work.
_MAKE_STEPS = """
    INSERT INTO temp.steps WITH RECURSIVE n (start) AS (
        SELECT :start UNION ALL SELECT start + :step FROM n WHERE start + :step < :end
    ) SELECT start FROM n
"""
_FROM_STEPS = f"""
    SELECT start, count(*), min(value), max(value), total(value / {SCALE}), NULL, NULL
    FROM steps CROSS JOIN points ON series = :series AND ts >= start AND ts < min(start + :step, :end)
    WHERE typeof(stored) != 'text' GROUP BY start
    UNION ALL
    SELECT ts, 0, NULL, NULL, 0, value, {POINT_ORDER}
    FROM points WHERE series = :series AND ts >= :start AND ts < :end AND typeof(stored) = 'text'
"""
_FROM_BUCKETS = """
    SELECT ts, count, min, max, total, text, text_order
    FROM buckets WHERE series = :series AND width = {width} AND ts >= {start} AND ts < {end}
"""
# The last text is the greatest once its order, padded to 20 digits, stands before it.
# It is cut as a blob, because `substr` would end a text at a NUL.
_SUMMARIES = f"""
    SELECT :origin + (ts - :origin) / :step * :step, sum(count), min(min), max(max),
        total(total) / sum(count) * {SCALE},
        CAST(substr(CAST(max(printf('%020d', text_order) || text) AS BLOB), 21) AS TEXT)
    FROM ({{parts}}) GROUP BY 1 ORDER BY 1
"""


def index_recent_points(file: sqlite3.Connection, names: list[SeriesName], start: int, end: int) -> None:
    """They lie in time order, so each series would scan them all. An indexed copy takes their name."""
    query = "SELECT id FROM series WHERE sensor_id = ? AND metric = ?"
    ids = ",".join(str(id) for name in names for (id,) in file.execute(query, (name.sensor_id, name.metric)))
    file.execute(
        f"""CREATE TEMP TABLE recent_points AS
            SELECT * FROM main.recent_points WHERE ts >= ? AND ts < ? AND series IN ({ids})""",
        (start, end),
    )
    file.execute("CREATE INDEX temp.by_series ON recent_points (series, ts)")


def read_history(
    file: sqlite3.Connection, name: SeriesName, unit: str | None, start: int, end: int, points: int
) -> SeriesHistory:
    """Call inside a transaction, so that no reading settles between two of the queries."""
    query = "SELECT id FROM series WHERE sensor_id = ? AND metric = ?"
    if (row := file.execute(query, (name.sensor_id, name.metric)).fetchone()) is None:
        raise NotFound(f"The sensor {name.sensor_id!r} has no metric {name.metric!r}")
    start = start or min(file.execute(_FIRST_TIME, {"series": row[0]}).fetchone()[0] or 0, end - 1)
    where = {"series": row[0], "start": start, "end": end, "limit": points + 1}

    raw = [row for t in ("points", "recent_points") for row in file.execute(_RAW.format(table=t), where)]
    is_dense = len(raw) > points
    ideal = -(-(end - start) // points)
    only_rollups = (not is_dense or ideal < FINEST) and _has_lost_raw_rows(file, where)
    if only_rollups:  # there are no points left to make exact edges with
        start, end = start // FINEST * FINEST, -(-end // FINEST) * FINEST
    if not is_dense and not only_rollups:
        raw.sort(key=lambda row: row[:2])
        readings = [Point(ts, exact(value, sent)) for ts, _, value, sent in raw]
        return SeriesHistory(name.sensor_id, name.metric, unit, 0, readings)

    widths = _widths_for(max(ideal, FINEST) if only_rollups else ideal)
    grain = widths[0] if widths else 1
    origin = start // grain * grain
    step = -(-(end - origin) // (points * grain)) * grain
    where |= {"origin": origin, "step": step}
    parts = [_FROM_POINTS.format(table="recent_points", start=start, end=end)]
    parts += _parts(start, end, widths) if widths else [_in_steps(file, where)]
    rows = file.execute(_SUMMARIES.format(parts="UNION ALL".join(parts)), where)
    return SeriesHistory(name.sensor_id, name.metric, unit, step, [Summary(*row) for row in rows])


def _in_steps(file: sqlite3.Connection, where: dict[str, Any]) -> str:
    file.execute("CREATE TEMP TABLE IF NOT EXISTS steps (start INTEGER PRIMARY KEY)")
    file.execute("DELETE FROM steps")
    file.execute(_MAKE_STEPS, where)
    return _FROM_STEPS


def _has_lost_raw_rows(file: sqlite3.Connection, where: dict[str, Any]) -> bool:
    query = f"""
        SELECT 1 FROM buckets WHERE series = :series AND width = {FINEST}
        AND ts > :start - {FINEST} AND ts < :end AND sealed LIMIT 1
    """
    return file.execute(query, where).fetchone() is not None


def _widths_for(ideal_step: int) -> tuple[int, ...]:
    """The widest rollup of which a whole number comes close to the step, and all finer ones."""
    for index, width in enumerate(WIDTHS):
        if ideal_step % width == 0 or ideal_step >= (width if width == FINEST else 4 * width):
            return WIDTHS[index:]
    return ()


def _parts(start: int, end: int, widths: tuple[int, ...]) -> Iterator[str]:
    """Cover a range exactly: wide buckets in the middle, finer ones towards its edges, points at the last."""
    if start >= end:
        return
    if not widths:
        yield _FROM_POINTS.format(table="points", start=start, end=end)
        return
    width, finer = widths[0], widths[1:]
    first, last = -(-start // width) * width, end // width * width
    if first >= last:
        yield from _parts(start, end, finer)
    else:
        yield from _parts(start, first, finer)
        yield _FROM_BUCKETS.format(width=width, start=first, end=last)
        yield from _parts(last, end, finer)
