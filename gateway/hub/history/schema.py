"""The tables behind the documented views.

Keeping each series together would make a commit touch one page for every series in it. So readings
are first appended to `recent_points`, in time order. Now and then those of some series *settle*: in one
commit they move to `points` and are added to the rollups in `buckets`. Whoever reads takes both parts,
so the rollups agree with the raw rows at every moment, however late a reading comes.

A point's `serial` is 0, so a repeat of the same series, time and value is one row. An equal value that is
no repeat gets a number of its own. `tie` keeps the order of readings with the same time, as from a clock
that counts only seconds. It is no part of the key, and 0 for the first.

`value` is in the series' unit, and is what rollups and charts take. Where that is not what the device sent,
`sent` is: a number in another unit, or the digits of an integer that is too large for SQLite.
"""

from gateway.hub.series.readings import Value
from gateway.storage import Migrations

MINUTE_MS = 60_000
# The widths of the rollups. Each is a multiple of the next.
WIDTHS = (24 * 60 * MINUTE_MS, 60 * MINUTE_MS, 5 * MINUTE_MS)
FINEST = WIDTHS[-1]

# Totals are kept divided by this power of two, which loses nothing, so that no sum can overflow.
SCALE = 2.0**32

VIEWS = ("readings", "rollups")
TABLES_BEHIND_VIEWS = ("series", "points", "recent_points", "buckets")

_WIDTH_ROWS = " UNION ALL ".join(f"SELECT {width} AS width" for width in WIDTHS)
# Expressions over a point `p` and its series `s`. The owner's unit is that of `value`, and not of `sent`.
SENT_VALUE = "coalesce(p.sent, p.value)"
_OWN_UNIT = "coalesce(p.unit, s.unit)"
_IS_CONVERTED = f"p.sent IS NOT NULL AND {_OWN_UNIT} NOT IN ('', s.common_unit)"
_UNIT = f"iif(typeof(p.value) = 'text', NULL, nullif(coalesce(s.user_unit, {_OWN_UNIT}), ''))"
SENT_UNIT = f"iif({_IS_CONVERTED}, {_OWN_UNIT}, {_UNIT})"
POINT_UNIT = f"iif({_IS_CONVERTED}, coalesce(s.user_unit, s.common_unit), {_UNIT})"
# An expression over a point, that is greater for a later one.
POINT_ORDER = "(ts * 1000 + min(tie, 999))"

_FORMAT_1 = f"""
CREATE TABLE IF NOT EXISTS series (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor_id TEXT NOT NULL, metric TEXT NOT NULL,
    unit TEXT,       -- of its first reading
    user_unit TEXT,  -- takes the place of any other
    UNIQUE (sensor_id, metric)
);
-- Their points and buckets are invisible, and are being removed a few at a time.
CREATE TABLE IF NOT EXISTS deleted_series (id INTEGER PRIMARY KEY);

-- `unit` is NULL for "that of the series", which takes no room, and '' for none.
-- A decimal such as 21.37 takes 8 bytes, and 21370 takes 2, so it is stored as that if nothing is lost.
CREATE TABLE IF NOT EXISTS points (
    series INTEGER, ts INTEGER, serial INTEGER, stored, in_thousandths INTEGER, unit TEXT, tie INTEGER,
    value AS (iif(in_thousandths, stored / 1000.0, stored)),
    PRIMARY KEY (series, ts, serial, stored, in_thousandths)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recent_points (
    series INTEGER, ts INTEGER, serial INTEGER, value, unit TEXT, tie INTEGER,
    PRIMARY KEY (ts, series, serial, value)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS buckets (
    series INTEGER, width INTEGER, ts INTEGER,
    count INTEGER NOT NULL, min, max, total REAL NOT NULL,  -- of its numbers
    text TEXT, text_order INTEGER,                          -- the last of its texts
    sealed INTEGER NOT NULL DEFAULT 0,                      -- retention has taken its points
    PRIMARY KEY (series, width, ts)
) WITHOUT ROWID;

CREATE VIEW IF NOT EXISTS rollups (sensor_id, metric, width, ts, min, max, mean, count) AS
    SELECT sensor_id, metric, width, ts, min(min), max(max), total(total) / sum(count) * {SCALE},
        sum(count)
    FROM (
        SELECT sensor_id, metric, width, ts, min, max, total, count
        FROM series JOIN buckets ON series = id WHERE count
        UNION ALL
        SELECT sensor_id, metric, width, ts / width * width, value, value, value / {SCALE}, 1
        FROM series JOIN recent_points ON series = id JOIN ({_WIDTH_ROWS}) WHERE typeof(value) != 'text'
    ) GROUP BY sensor_id, metric, width, ts
"""
_VALUES_AS_SENT = f"""
ALTER TABLE points ADD COLUMN sent;
ALTER TABLE recent_points ADD COLUMN sent;
ALTER TABLE series ADD COLUMN common_unit TEXT;  -- of its values, from the first reading that has one

-- Format 1 stored each value in whichever unit it came in.
CREATE TABLE gateway_unconverted_series (id INTEGER PRIMARY KEY, sealed_too INTEGER NOT NULL DEFAULT 1);
INSERT INTO gateway_unconverted_series (id) SELECT id FROM series;

DROP VIEW IF EXISTS readings;
CREATE VIEW readings (sensor_id, metric, value, unit, ts) AS
    SELECT sensor_id, metric, {SENT_VALUE}, {SENT_UNIT}, ts FROM series s JOIN points p ON p.series = s.id
    UNION ALL
    SELECT sensor_id, metric, {SENT_VALUE}, {SENT_UNIT}, ts
    FROM series s JOIN recent_points p ON p.series = s.id
"""
SCHEMA = Migrations("history", (_FORMAT_1, _VALUES_AS_SENT))

_ADD_TO_BUCKETS = """
    INSERT INTO buckets (series, width, ts, count, min, max, total, text, text_order) {select}
    ON CONFLICT DO UPDATE SET
        count = count + excluded.count,
        total = total + excluded.total,
        min = coalesce(min(min, excluded.min), min, excluded.min),
        max = coalesce(max(max, excluded.max), max, excluded.max),
        text = iif(excluded.text_order >= coalesce(text_order, 0), excluded.text, text),
        text_order = iif(excluded.text_order >= coalesce(text_order, 0), excluded.text_order, text_order)
"""
_SLICE = "recent_points WHERE series BETWEEN :first AND :last"
# One integer sorts faster than two.
_BUCKET = f"series << 32 | ts / {FINEST}"
# The points are sorted and summed once, at the finest width. The wider buckets take those sums.
_NUMBERS = f"""
    SELECT series, width, start / width * width, count, min, max, total, NULL, NULL FROM (
        SELECT series, ts / {FINEST} * {FINEST} AS start,
            count(*) AS count, min(value) AS min, max(value) AS max, total(value / {SCALE}) AS total
        FROM {_SLICE} AND typeof(value) != 'text' GROUP BY {_BUCKET}
    ) CROSS JOIN ({_WIDTH_ROWS}) WHERE true
"""
# SQLite takes a bare column from the row that gave the max.
_TEXTS = f"""
    SELECT series, width, start / width * width, 0, NULL, NULL, 0, value, last FROM (
        SELECT series, ts / {FINEST} * {FINEST} AS start, value, max({POINT_ORDER}) AS last
        FROM {_SLICE} AND typeof(value) = 'text' GROUP BY {_BUCKET}
    ) CROSS JOIN ({_WIDTH_ROWS}) WHERE true
"""
# Not zero, which has a sign to keep. Every term is worked out, and `abs` fails on the least integer.
_IS_THOUSANDTHS = (
    "typeof(value) = 'real' AND round(value * 1000) / 1000 = value"
    " AND abs(value * 1.0) BETWEEN 0.001 AND 1e11"
)
_POINTS = f"""
    INSERT OR IGNORE INTO points
    SELECT series, ts, serial, iif({_IS_THOUSANDTHS}, CAST(round(value * 1000) AS INTEGER), value),
        {_IS_THOUSANDTHS}, unit, tie, sent
    FROM {_SLICE} ORDER BY series, ts, serial
"""
# For the series with ids from `:first` to `:last`.
SETTLE_NUMBERS = (_ADD_TO_BUCKETS.format(select=_NUMBERS), _POINTS, f"DELETE FROM {_SLICE}")
SETTLE = (_ADD_TO_BUCKETS.format(select=_TEXTS), *SETTLE_NUMBERS)


def as_sent(value: Value, sent: Value | None) -> Value:
    """From a point's columns."""
    return value if sent is None else int(sent) if isinstance(sent, str) else sent


def exact(value: Value, sent: Value | None) -> Value:
    """The same, in the series' unit."""
    return int(sent) if isinstance(sent, str) and float(sent) == value else value
