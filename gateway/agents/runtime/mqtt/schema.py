"""The broker's tables."""

from gateway.storage import Migrations, Repair

# Times are Unix seconds, and `properties` are as on the MQTT 5 wire.
_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS mqtt_sessions (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, client_id TEXT NOT NULL,
    expiry INTEGER NOT NULL, left_at REAL
);
CREATE TABLE IF NOT EXISTS mqtt_subscriptions (
    session INTEGER, filter TEXT, json TEXT NOT NULL, PRIMARY KEY (session, filter)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS mqtt_received (
    session INTEGER, packet_id INTEGER, PRIMARY KEY (session, packet_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS mqtt_retained (
    topic TEXT PRIMARY KEY,
    payload BLOB, qos INTEGER, retain INTEGER, client_id TEXT, properties BLOB, expires_at REAL
);
CREATE TABLE IF NOT EXISTS mqtt_wills (
    owner TEXT, client_id TEXT,
    topic TEXT, payload BLOB, qos INTEGER, retain INTEGER, properties BLOB, due_at REAL,
    PRIMARY KEY (owner, client_id)
);

-- A message is stored once, however many sessions wait for it, and goes with its last delivery.
CREATE TABLE IF NOT EXISTS mqtt_messages (
    id INTEGER PRIMARY KEY,
    topic TEXT, payload BLOB, qos INTEGER, retain INTEGER, client_id TEXT, properties BLOB, expires_at REAL
);
CREATE TABLE IF NOT EXISTS mqtt_deliveries (
    session INTEGER, sequence INTEGER, message INTEGER NOT NULL,
    qos INTEGER NOT NULL, retain INTEGER NOT NULL, subscription_ids TEXT NOT NULL, size INTEGER NOT NULL,
    expires_at REAL NOT NULL, packet_id INTEGER, released INTEGER NOT NULL DEFAULT 0, shared_filter TEXT,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mqtt_deliveries_by_message ON mqtt_deliveries (message);
CREATE INDEX IF NOT EXISTS mqtt_deliveries_by_expiry ON mqtt_deliveries (expires_at) WHERE packet_id IS NULL;
CREATE TRIGGER IF NOT EXISTS mqtt_last_delivery AFTER DELETE ON mqtt_deliveries
WHEN NOT EXISTS (SELECT 1 FROM mqtt_deliveries WHERE message = old.message)
BEGIN DELETE FROM mqtt_messages WHERE id = old.message; END
"""
# Whose the earlier retained messages are is not known, so they count against no token.
_OWNERS_AND_TIMES = """
ALTER TABLE mqtt_retained ADD COLUMN owner TEXT NOT NULL DEFAULT '$unknown';
ALTER TABLE mqtt_messages ADD COLUMN sent_at_us INTEGER
"""
# A shared log's rows are in `mqtt_deliveries`, with the log's id as their `session`.
_CURSORS = """
CREATE TABLE mqtt_cursors (
    id INTEGER PRIMARY KEY, session INTEGER NOT NULL, log INTEGER NOT NULL,
    after INTEGER NOT NULL, upto INTEGER, subscriptions TEXT NOT NULL
)
"""
_AFTER_SALVAGE = """
-- A client that is told that its session is there would not subscribe again.
DELETE FROM mqtt_sessions WHERE 'mqtt_subscriptions' IN temp.incomplete;
DELETE FROM mqtt_subscriptions WHERE session NOT IN (SELECT id FROM mqtt_sessions);
DELETE FROM mqtt_received WHERE session NOT IN (SELECT id FROM mqtt_sessions);
DELETE FROM mqtt_cursors WHERE session NOT IN (SELECT id FROM mqtt_sessions);
DELETE FROM mqtt_deliveries WHERE message NOT IN (SELECT id FROM mqtt_messages)
    OR session NOT IN (SELECT id FROM mqtt_sessions UNION SELECT log FROM mqtt_cursors);
DELETE FROM mqtt_messages WHERE id NOT IN (SELECT message FROM mqtt_deliveries)
"""
SCHEMA = (Migrations("mqtt", (_FORMAT_1, _OWNERS_AND_TIMES, _CURSORS)), Repair(_AFTER_SALVAGE))
