"""The documented views, which any SQLite from 3.38 can read, and the SQL that they are made of."""

from gateway.hub.history import chunks
from gateway.hub.history.layout import END_OF_TIME, FINEST, SCALE, WIDTHS

TABLES_BEHIND_VIEWS = ("series", "journal", "points", "chunks", "buckets", "sealed_chunks", "positions")
INNER_VIEWS = ("readings_by_chunk", "sealed_fields")

Between = tuple[str, str] | None  # SQL for a start and an end, which are multiples of FINEST

# Each of these gives the series `s` and its readings, in the columns of `journal`.
_OF_SERIES = "s.id AS series, sensor_id, metric, s.unit AS series_unit, user_unit, common_unit"
# The plus keeps SQLite from scanning the journal once for each series.
JOURNAL = f"""
    SELECT {_OF_SERIES}, ts, value, j.unit, converted, j.id AS place
    FROM series s JOIN journal j ON j.series = s.id AND +j.id > packed_to
"""
POINTS = f"""
    SELECT {_OF_SERIES}, ts, value, p.unit, converted, tie AS place
    FROM series s CROSS JOIN points p ON p.series = s.id
"""


def chunk_readings(chosen: str = "true", positions: str = "true") -> str:
    """The conditions are on a chunk `c`, and on a position `i`."""
    return f"""
    SELECT {_OF_SERIES}, {chunks.TS_SQL} AS ts, {chunks.VALUE_SQL} AS value, {chunks.UNIT_SQL} AS unit,
        {chunks.CONVERTED_SQL} AS converted, {chunks.IS_TEXT_SQL} AS is_text, first_ts, last_ts,
        c.rowid * {chunks.MAX_READINGS} + i AS place
    FROM series s CROSS JOIN chunks c ON c.series = s.id AND {chosen}
    CROSS JOIN positions ON i < count AND {positions}
    """


# Expressions over those columns. The owner's unit is that of the series' values, so not of a converted one.
_IS_TEXT = "typeof(value) = 'text'"
_OWN_UNIT = "coalesce(unit, series_unit)"
_IS_CONVERTED = f"converted NOTNULL AND {_OWN_UNIT} NOT IN ('', common_unit)"
_UNIT = f"iif({{is_text}} AND converted ISNULL, NULL, nullif(coalesce(user_unit, {_OWN_UNIT}), ''))"
_SENT_UNIT = f"iif({_IS_CONVERTED}, {_OWN_UNIT}, {_UNIT})"
SENT_UNIT = _SENT_UNIT.format(is_text=_IS_TEXT)
SHOWN_UNIT = f"iif({_IS_CONVERTED}, coalesce(user_unit, common_unit), {_UNIT})".format(is_text=_IS_TEXT)

_WIDTHS = " UNION ALL ".join(f"SELECT {width} AS width" for width in WIDTHS)


def chunks_between(series: str, start: int | str, end: int | str) -> str:
    """The condition that a chunk `c` reaches into this time. Both ends are bounds on the index."""
    # Chunks do not overlap, so any after the first that reaches the end starts too late.
    last = f"SELECT min(last_ts) FROM chunks WHERE series = {series} AND last_ts >= {end}"
    return f"c.last_ts BETWEEN {start} AND ifnull(({last}), {END_OF_TIME}) AND c.first_ts < {end}"


def readings(between: Between = None, *, with_chunks: bool = False, if_read: str = "{1}") -> str:
    """It has all of the given time, none that are older, and maybe some that are newer.

    `if_read` is the form of a column that takes time to unpack, from its name and its SQL.
    """
    value = if_read.format("value", "+value")
    unit = if_read.format("unit", _SENT_UNIT.format(is_text="is_text"))
    of_chunk = ", first_ts AS chunk_start, last_ts AS chunk_end" if with_chunks else ""
    of_row = ", ts, ts" if with_chunks else ""
    in_time = _in_time(between)
    # The last part has no FROM, so that SQLite joins this view with an index, and not by unpacking one side
    # again for each row of the other. Its casts keep the columns' affinities.
    return f"""
    SELECT sensor_id, metric, {value} AS value, {unit} AS unit, ts{of_chunk}
    FROM ({_chunks(between)}) {f"WHERE first_ts >= {between[0]} OR ts >= {between[0]}" if between else ""}
    UNION ALL SELECT sensor_id, metric, +value, {SENT_UNIT}, ts{of_row} FROM ({POINTS}) WHERE {in_time}
    UNION ALL SELECT sensor_id, metric, +value, {SENT_UNIT}, ts{of_row} FROM ({JOURNAL}) WHERE {in_time}
    UNION ALL SELECT CAST(0 AS TEXT), CAST(0 AS TEXT), NULL, NULL, CAST(0 AS INTEGER)
        {of_row.replace("ts", "CAST(0 AS INTEGER)")} WHERE false
    """


def rollups(between: Between = None) -> str:
    """It has at least those that start in the given time, and those are whole."""
    in_time = _in_time(between)
    in_days = f"day > {between[0]} - {WIDTHS[0]} AND day < {between[1]}" if between else "true"

    def of_readings(source: str, width: int | str, is_number: str) -> str:
        """A reading is a part with only a `min`, so that SQLite unpacks it only once."""
        return f"""
        SELECT sensor_id, metric, CAST({width} AS INTEGER), CAST(ts / {width} * {width} AS INTEGER),
            +coalesce(converted, value), NULL, NULL, 1
        FROM {source} WHERE (converted NOTNULL OR {is_number})"""

    parts = f"""
        SELECT sensor_id, metric, width, ts, +min AS min, +max AS max, +total AS total, +count AS count
        FROM series CROSS JOIN buckets ON series = id
        WHERE count AND (sealed OR width != {FINEST}) AND {in_time}
        UNION ALL
        SELECT sensor_id, metric, CAST({FINEST} AS INTEGER), ts,
            iif(field = 'min', value, NULL), iif(field = 'max', value, NULL),
            iif(field = 'total', value / {SCALE}, 0), iif(field = 'count', value, 0)
        FROM series CROSS JOIN sealed_fields ON series = id
        WHERE field IN ('min', 'max', 'total', 'count') AND {in_days}
        UNION ALL {of_readings(f"({_chunks(between)})", FINEST, "NOT is_text")}
        UNION ALL {of_readings(f"({POINTS})", FINEST, f"NOT {_IS_TEXT}")} AND {in_time}
        UNION ALL {of_readings(f"({JOURNAL}) CROSS JOIN ({_WIDTHS})", "width", f"NOT {_IS_TEXT}")}
    """
    # Not GROUP BY: SQLite would then apply a query's WHERE only after it had worked out all of the parts.
    return f"""
    SELECT sensor_id, metric, width, ts, min, max, total / count * {SCALE} AS mean, count FROM (
        SELECT sensor_id, metric, width, ts, row_number() OVER whole AS part,
            min(min) OVER whole AS min, max(ifnull(max, min)) OVER whole AS max,
            total(ifnull(total, min / {SCALE})) OVER whole AS total, sum(count) OVER whole AS count
        FROM ({parts}) WINDOW whole AS (PARTITION BY sensor_id, metric, width, ts)
    ) WHERE part = 1 AND count
    """


def _in_time(between: Between) -> str:
    return f"ts >= {between[0]} AND ts < {between[1]}" if between else "true"


def _chunks(between: Between) -> str:
    return chunk_readings(chunks_between("s.id", *between) if between else "true")


# What `query` has in place of the stored views. Its worker defines the functions.
FOR_QUERIES = {
    "readings": readings(
        ("range_start('readings')", "range_end('readings')"), if_read="iif(is_read('{}'), {}, NULL)"
    ),
    "rollups": rollups(("range_start('rollups')", "range_end('rollups')")),
}

DEFINITIONS = f"""
DROP VIEW IF EXISTS readings;
DROP VIEW IF EXISTS rollups;
CREATE VIEW sealed_fields AS SELECT series, day, field, {chunks.TS_SQL} AS ts, {chunks.VALUE_SQL} AS value
    FROM sealed_chunks CROSS JOIN positions ON i < count;
CREATE VIEW readings_by_chunk AS {readings(with_chunks=True)};
CREATE VIEW readings AS SELECT sensor_id, metric, value, unit, ts FROM readings_by_chunk;
CREATE VIEW rollups AS {rollups()}
"""
