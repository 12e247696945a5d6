"""How readings are made consistent again, after rows were lost from a damaged file."""

from gateway.hub.history.schema import FINEST, POINT_ORDER, SCALE, WIDTHS
from gateway.storage import Bulk, Repair

_OF_THESE = "series BETWEEN :first AND :last"
_POINTS = f"""
    SELECT series, ts, typeof(value) != 'text' AS count, {{number}} AS min, {{number}} AS max,
        {{number}} / {SCALE} AS total, iif(typeof(value) = 'text', value, NULL) AS text,
        {POINT_ORDER} AS text_order
    FROM points WHERE {_OF_THESE}
""".format(number="iif(typeof(value) = 'text', NULL, value)")
_FINEST_BUCKETS = f"SELECT * FROM buckets WHERE {_OF_THESE} AND width = {FINEST}"

# A rollup that counts more than its parts is right: it remembers points that are lost, or were aged out.
_NUMBERS = """
    INSERT INTO buckets (series, width, ts, count, min, max, total)
    SELECT series, {width}, ts / {width} * {width}, sum(count), min(min), max(max), total(total)
    FROM ({parts}) WHERE true GROUP BY series, ts / {width}
    ON CONFLICT DO UPDATE
    SET count = excluded.count, min = excluded.min, max = excluded.max, total = excluded.total
    WHERE excluded.count > count
"""
_TEXTS = """
    INSERT INTO buckets (series, width, ts, count, total, text, text_order)
    SELECT series, {width}, ts / {width} * {width}, 0, 0, text, max(text_order)
    FROM ({parts}) WHERE text IS NOT NULL GROUP BY series, ts / {width}
    ON CONFLICT DO UPDATE SET text = excluded.text, text_order = excluded.text_order
    WHERE excluded.text_order > coalesce(text_order, 0)
"""
# The file may be of format 1, and its units can only be converted once the points are there. A point says
# whether it has been converted. A sealed bucket does not, so it is left alone.
_CONVERT = """
    INSERT OR IGNORE INTO gateway_unconverted_series
    SELECT id, 0 FROM series WHERE id BETWEEN :first AND :last
"""
_ROLL_UP = [
    statement.format(width=width, parts=_POINTS if width == FINEST else _FINEST_BUCKETS)
    for width in reversed(WIDTHS)
    for statement in (_NUMBERS, _TEXTS)
]

SALVAGING = (
    Bulk(
        owners="series",
        column="series",
        tables=("buckets", "points"),
        rebuild=(*_ROLL_UP, _CONVERT),
    ),
    # Their rows are not copied, and their ids may be given out again.
    Repair("DELETE FROM deleted_series"),
)
