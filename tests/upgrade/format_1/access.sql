PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1397257570;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,  -- a token's hash. An imported user's is random, and no token has it.
    grant TEXT NOT NULL,
    password_hash TEXT,  -- an imported user's
    expires_at INTEGER,
    expired INTEGER NOT NULL DEFAULT 0,  -- so that a clock which starts in the past revives nothing
    created_at INTEGER NOT NULL,
    last_used INTEGER,
    signed_in INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "tokens" VALUES('ada',X'280EEB56F6240D8867E2C276B51D135E7F62F5A16EB5B4ED0E961819518C5D6F','{"name":"ada","role":"admin","hub":null,"topics":["#"]}',NULL,NULL,0,1798868267707,1798868267900,0);
INSERT INTO "tokens" VALUES('wall',X'884FA8F07204F4F02F12A49C2B0A918DC166BD21AD2D53FEF3B6BA723991C275','{"name":"wall","role":"viewer","hub":["sensor-hub","default"],"topics":["#"]}',NULL,NULL,0,1798868267708,NULL,0);
INSERT INTO "tokens" VALUES('valve',X'CB5A7AF20E47AB54967ADC88A10B34EF685019E36A9AA51D1C32155D2DE18247','{"name":"valve","role":"device","hub":["sensor-hub","default"],"topics":["valve/#"]}',NULL,1956548267713,0,1798868267713,NULL,0);
CREATE INDEX expiring ON tokens (expires_at) WHERE NOT expired AND expires_at IS NOT NULL
;
COMMIT;
