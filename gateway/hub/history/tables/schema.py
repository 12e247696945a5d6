"""The tables behind the documented views. docs/internals/storage.md says how readings move through them.

A reading is in exactly one of `journal`, `points` and `chunks`. In each it has:

value       as it was sent. An integer that is too large for SQLite is its digits.
unit        NULL for "that of the series' first reading", which takes no room, and '' for none
converted   its number in the series' unit, where `value` is not that
serial      0, unless it must be told from an equal reading: a repeat has the same time, value and serial

Readings with the same time are in order of arrival: first those in `chunks`, then `points` by `tie`, then
`journal` by `id`. A series' chunks may share a millisecond at their ends, and otherwise do not overlap.
"""

from gateway.hub.history import chunks
from gateway.hub.history.tables import views
from gateway.storage import Migrations

MAX_SERIAL = 2**31  # a larger one is random, and only keeps readings apart that could be taken for repeats
FIRST_JOURNAL_ID = 2**20  # above any `tie` of format 1, because these ids order later points

RECENT_POINTS = """
CREATE TABLE IF NOT EXISTS recent_points (
    series INTEGER, ts INTEGER, serial INTEGER, value, unit TEXT, tie INTEGER,
    PRIMARY KEY (ts, series, serial, value)
) WITHOUT ROWID
"""
_FORMAT_1 = f"""
CREATE TABLE IF NOT EXISTS series (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor_id TEXT NOT NULL, metric TEXT NOT NULL,
    unit TEXT,       -- of its first reading
    user_unit TEXT,  -- takes the place of any other
    UNIQUE (sensor_id, metric)
);
-- Their rows are invisible, and are being removed a few at a time.
CREATE TABLE IF NOT EXISTS deleted_series (id INTEGER PRIMARY KEY);

CREATE TABLE IF NOT EXISTS points (
    series INTEGER, ts INTEGER, serial INTEGER, stored, in_thousandths INTEGER, unit TEXT, tie INTEGER,
    value AS (iif(in_thousandths, stored / 1000.0, stored)),
    PRIMARY KEY (series, ts, serial, stored, in_thousandths)
) WITHOUT ROWID;
{RECENT_POINTS};

CREATE TABLE IF NOT EXISTS buckets (
    series INTEGER, width INTEGER, ts INTEGER,
    count INTEGER NOT NULL, min, max, total REAL NOT NULL,  -- of its numbers
    text TEXT, text_order INTEGER,                          -- the last of its texts
    sealed INTEGER NOT NULL DEFAULT 0,                      -- retention has taken its readings
    PRIMARY KEY (series, width, ts)
) WITHOUT ROWID
"""

FILL_POSITIONS = f"""
    REPLACE INTO positions
    WITH RECURSIVE numbers (i) AS (
        SELECT 0 UNION ALL SELECT i + 1 FROM numbers WHERE i + 1 < {chunks.MAX_READINGS}
    ) SELECT i, power FROM numbers LEFT JOIN ({chunks.POWER_SQL}) USING (i)
"""
MOVE_RECENT_POINTS = f"""
    INSERT OR IGNORE INTO journal (id, series) VALUES ({FIRST_JOURNAL_ID}, 0);
    INSERT INTO journal (series, ts, value, unit, serial)
    SELECT series, ts, value, unit, iif(serial < {MAX_SERIAL}, serial, 0) FROM recent_points ORDER BY ts, tie;
    DROP TABLE recent_points
"""
_FORMAT_2 = f"""
ALTER TABLE series ADD COLUMN common_unit TEXT;  -- of its values, from the first reading that has one
ALTER TABLE series ADD COLUMN packed_to INTEGER NOT NULL DEFAULT 0;  -- older journal rows are dead
ALTER TABLE series ADD COLUMN calibration TEXT;  -- as JSON
ALTER TABLE points ADD COLUMN converted REAL;

-- See `rollups.Bucket`.
ALTER TABLE buckets ADD COLUMN first_at INTEGER;
ALTER TABLE buckets ADD COLUMN first;
ALTER TABLE buckets ADD COLUMN last_at INTEGER;
ALTER TABLE buckets ADD COLUMN last;
ALTER TABLE buckets ADD COLUMN area REAL;
ALTER TABLE buckets ADD COLUMN longest_gap INTEGER;
ALTER TABLE buckets ADD COLUMN falls INTEGER;
ALTER TABLE buckets ADD COLUMN is_whole INTEGER;
ALTER TABLE buckets ADD COLUMN durations TEXT;

-- A row of the series 0 only keeps the ids from starting again.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY, series INTEGER, ts INTEGER, value, unit TEXT, converted REAL, serial INTEGER
);
CREATE TABLE chunks (series INTEGER, {chunks.DEFINITION}, is_loose INTEGER);  -- short, and yet to be joined
CREATE INDEX loose_chunks ON chunks (series, last_ts, first_ts, count, is_loose) WHERE is_loose;
CREATE INDEX chunks_by_time ON chunks (series, last_ts, first_ts);
CREATE TABLE sealed_chunks (series INTEGER, day INTEGER, field TEXT, {chunks.DEFINITION});
CREATE UNIQUE INDEX sealed_chunks_by_day ON sealed_chunks (series, day, field);
CREATE TABLE positions (i INTEGER PRIMARY KEY, power REAL);
{FILL_POSITIONS};

-- See `upgrade`.
CREATE TABLE gateway_series_to_upgrade (
    id INTEGER PRIMARY KEY, done_to INTEGER, sealed_too INTEGER DEFAULT 1
);
INSERT INTO gateway_series_to_upgrade (id) SELECT id FROM series;

{views.DEFINITIONS};
{MOVE_RECENT_POINTS}
"""
SCHEMA = Migrations("history", (_FORMAT_1, _FORMAT_2))
