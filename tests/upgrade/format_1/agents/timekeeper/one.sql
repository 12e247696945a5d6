PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1397257570;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE agent_state (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
INSERT INTO "agent_state" VALUES(1,'[]');
CREATE TABLE agent_tasks (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, json TEXT NOT NULL
);
INSERT INTO "agent_tasks" VALUES(1,'aeba3fc4ea717a1c','{"id":"aeba3fc4ea717a1c","callback":"note","payload":"\"in an hour\"","retry":{"attempts":3,"first_seconds":0.1,"longest_seconds":3.0},"timing":{"type":"delayed","delay_in_seconds":3600},"queue":null,"due":1798871869.5889125,"failures":0}');
INSERT INTO "agent_tasks" VALUES(2,'37b38111ce6948f2','{"id":"37b38111ce6948f2","callback":"note","payload":"\"in 20 days\"","retry":{"attempts":3,"first_seconds":0.1,"longest_seconds":3.0},"timing":{"type":"scheduled"},"queue":null,"due":1800596269.588963,"failures":0}');
INSERT INTO "agent_tasks" VALUES(3,'ec6598c41ced710d','{"id":"ec6598c41ced710d","callback":"note","payload":"\"in 200 days\"","retry":{"attempts":3,"first_seconds":0.1,"longest_seconds":3.0},"timing":{"type":"delayed","delay_in_seconds":17280000},"queue":null,"due":1816148269.5890033,"failures":0}');
INSERT INTO "agent_tasks" VALUES(4,'fb53080494ff6495','{"id":"fb53080494ff6495","callback":"note","payload":"\"yearly\"","retry":{"attempts":3,"first_seconds":0.1,"longest_seconds":3.0},"timing":{"type":"cron","cron":"0 0 1 3 *","timezone":"UTC"},"queue":null,"due":1803859200.0,"failures":0}');
CREATE TABLE mcp_servers (name TEXT PRIMARY KEY, id TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE mqtt_deliveries (
    session INTEGER, sequence INTEGER, message INTEGER NOT NULL,
    qos INTEGER NOT NULL, retain INTEGER NOT NULL, subscription_ids TEXT NOT NULL, size INTEGER NOT NULL,
    expires_at REAL NOT NULL, packet_id INTEGER, released INTEGER NOT NULL DEFAULT 0, shared_filter TEXT,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;
CREATE TABLE mqtt_messages (
    id INTEGER PRIMARY KEY,
    topic TEXT, payload BLOB, qos INTEGER, retain INTEGER, client_id TEXT, properties BLOB, expires_at REAL
);
CREATE TABLE mqtt_received (
    session INTEGER, packet_id INTEGER, PRIMARY KEY (session, packet_id)
) WITHOUT ROWID;
CREATE TABLE mqtt_retained (
    topic TEXT PRIMARY KEY,
    payload BLOB, qos INTEGER, retain INTEGER, client_id TEXT, properties BLOB, expires_at REAL
);
CREATE TABLE mqtt_sessions (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, client_id TEXT NOT NULL,
    expiry INTEGER NOT NULL, left_at REAL
);
CREATE TABLE mqtt_subscriptions (
    session INTEGER, filter TEXT, json TEXT NOT NULL, PRIMARY KEY (session, filter)
) WITHOUT ROWID;
CREATE TABLE mqtt_wills (
    owner TEXT, client_id TEXT,
    topic TEXT, payload BLOB, qos INTEGER, retain INTEGER, properties BLOB, due_at REAL,
    PRIMARY KEY (owner, client_id)
);
CREATE INDEX mqtt_deliveries_by_message ON mqtt_deliveries (message);
CREATE INDEX mqtt_deliveries_by_expiry ON mqtt_deliveries (expires_at) WHERE packet_id IS NULL;
CREATE TRIGGER mqtt_last_delivery AFTER DELETE ON mqtt_deliveries
WHEN NOT EXISTS (SELECT 1 FROM mqtt_deliveries WHERE message = old.message)
BEGIN DELETE FROM mqtt_messages WHERE id = old.message; END;
COMMIT;
