PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1397257570;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE agent_state (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
INSERT INTO "agent_state" VALUES(1,'{"boards":[{"id":"garden","name":"Garden","tiles":[{"kind":"button","topic":"pump","payload":"ON"}]}]}');
CREATE TABLE agent_tasks (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, json TEXT NOT NULL
);
INSERT INTO "agent_tasks" VALUES(1,'839a381cbcd06068','{"id":"839a381cbcd06068","callback":"_deliver_notification","payload":"1","retry":{"attempts":1000000,"first_seconds":1.0,"longest_seconds":300.0},"timing":null,"queue":"alerts/notify/phone","due":1798868271.7045577,"failures":2}');
INSERT INTO "agent_tasks" VALUES(2,'9cc7a3ecd7559ba3','{"id":"9cc7a3ecd7559ba3","callback":"_deliver_notification","payload":"2","retry":{"attempts":1000000,"first_seconds":1,"longest_seconds":300},"timing":null,"queue":"alerts/notify/phone","due":0.0,"failures":0}');
INSERT INTO "agent_tasks" VALUES(3,'a2a8d9e5c9be60ab','{"id":"a2a8d9e5c9be60ab","callback":"_deliver_notification","payload":"3","retry":{"attempts":1000000,"first_seconds":1,"longest_seconds":300},"timing":null,"queue":"alerts/notify/phone","due":0.0,"failures":0}');
INSERT INTO "agent_tasks" VALUES(4,'b1a49f6bfd49504f','{"id":"b1a49f6bfd49504f","callback":"_deliver_notification","payload":"4","retry":{"attempts":1000000,"first_seconds":1,"longest_seconds":300},"timing":null,"queue":"alerts/notify/phone","due":0.0,"failures":0}');
CREATE TABLE alert_deliveries (
    id INTEGER PRIMARY KEY, destination TEXT NOT NULL, status TEXT NOT NULL, json TEXT NOT NULL
);
INSERT INTO "alert_deliveries" VALUES(1,'phone','waiting','{"id":1,"destination":"phone","rule":"Code used","event":"fired","text":"front/lock: pin_code is 4815162342, above 9000","createdAt":1798868267901,"folded":0,"status":"waiting","attempts":2,"error":"The connection to the service failed","finishedAt":null,"call":null}');
INSERT INTO "alert_deliveries" VALUES(2,'phone','waiting','{"id":2,"destination":"phone","rule":"Code used","event":"resolved","text":"front/lock: pin_code is 7391","createdAt":1798868267903,"folded":0,"status":"waiting","attempts":0,"error":null,"finishedAt":null,"call":null}');
INSERT INTO "alert_deliveries" VALUES(3,'phone','waiting','{"id":3,"destination":"phone","rule":"Code used","event":"fired","text":"front/lock: pin_code is 9273645501, above 9000","createdAt":1798868267906,"folded":0,"status":"waiting","attempts":0,"error":null,"finishedAt":null,"call":null}');
INSERT INTO "alert_deliveries" VALUES(4,'phone','waiting','{"id":4,"destination":"phone","rule":"Freezer warm","event":"fired","text":"freezer: temperature is -4.5 °C, above -10 °C","createdAt":1798868269534,"folded":0,"status":"waiting","attempts":0,"error":null,"finishedAt":null,"call":null}');
CREATE TABLE alert_destinations (
    name TEXT PRIMARY KEY, service TEXT NOT NULL, url TEXT NOT NULL
) WITHOUT ROWID
;
INSERT INTO "alert_destinations" VALUES('phone','JSON','json://127.0.0.1:48313');
CREATE TABLE alert_events (
    id INTEGER PRIMARY KEY, rule TEXT NOT NULL, sensor_id TEXT, json TEXT NOT NULL
);
INSERT INTO "alert_events" VALUES(1,'Code used','front/lock','{"event":"fired","rule":"Code used","sensorId":"front/lock","id":1,"ts":1798868267901,"alertId":1,"message":"pin_code is 4815162342, above 9000","value":4815162342}');
INSERT INTO "alert_events" VALUES(2,'Code used','front/lock','{"event":"resolved","rule":"Code used","sensorId":"front/lock","id":2,"ts":1798868267903,"alertId":1,"message":"pin_code is 7391","value":7391}');
INSERT INTO "alert_events" VALUES(3,'Code used','front/lock','{"event":"fired","rule":"Code used","sensorId":"front/lock","id":3,"ts":1798868267906,"alertId":3,"message":"pin_code is 9273645501, above 9000","value":9273645501}');
INSERT INTO "alert_events" VALUES(4,'Freezer warm','freezer','{"event":"fired","rule":"Freezer warm","sensorId":"freezer","id":4,"ts":1798868269534,"alertId":4,"message":"temperature is -4.5 °C, above -10 °C","value":-4.5,"unit":"°C"}');
INSERT INTO "alert_events" VALUES(5,'Freezer warm','freezer','{"event":"acknowledged","rule":"Freezer warm","sensorId":"freezer","id":5,"ts":1798868269540,"alertId":4,"by":"ada"}');
INSERT INTO "alert_events" VALUES(6,'Freezer warm',NULL,'{"event":"muted","rule":"Freezer warm","sensorId":null,"id":6,"ts":1798868269542,"by":"ada","until":1799473069542}');
CREATE TABLE alert_holds (
    rule TEXT, sensor_id TEXT, since INTEGER NOT NULL, depth INTEGER NOT NULL, PRIMARY KEY (rule, sensor_id)
) WITHOUT ROWID

;
CREATE TABLE alert_mutes (
    rule TEXT, sensor_id TEXT, until INTEGER, PRIMARY KEY (rule, sensor_id)
) WITHOUT ROWID
;
INSERT INTO "alert_mutes" VALUES('Freezer warm','',1799473069542);
CREATE TABLE alert_rules (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "alert_rules" VALUES('Code used','{"name":"Code used","sensor":"front/lock","condition":"above","threshold":9000,"metric":"pin_code","holdSeconds":0,"hysteresis":0,"notify":["phone"],"onFire":null,"onResolve":null}');
INSERT INTO "alert_rules" VALUES('Freezer warm','{"name":"Freezer warm","sensor":"freezer","condition":"above","threshold":-10,"metric":"temperature","holdSeconds":0,"hysteresis":0,"notify":["phone"],"onFire":null,"onResolve":null}');
CREATE TABLE alerts_firing (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "alerts_firing" VALUES(3,'{"alert":{"id":3,"rule":"Code used","sensorId":"front/lock","metric":"pin_code","message":"pin_code is 9273645501, above 9000","value":9273645501,"unit":null,"firedAt":1798868267906,"acknowledgedAt":null,"acknowledgedBy":null,"muted":false,"mutedUntil":null},"notify":["phone"],"told":["phone"]}');
INSERT INTO "alerts_firing" VALUES(4,'{"alert":{"id":4,"rule":"Freezer warm","sensorId":"freezer","metric":"temperature","message":"temperature is -4.5 °C, above -10 °C","value":-4.5,"unit":"°C","firedAt":1798868269534,"acknowledgedAt":1798868269540,"acknowledgedBy":"ada","muted":true,"mutedUntil":1799473069542},"notify":["phone"],"told":["phone"]}');
CREATE TABLE buckets (
    series INTEGER, width INTEGER, ts INTEGER,
    count INTEGER NOT NULL, min, max, total REAL NOT NULL,  -- of its numbers
    text TEXT, text_order INTEGER,                          -- the last of its texts
    sealed INTEGER NOT NULL DEFAULT 0,                      -- retention has taken its points
    PRIMARY KEY (series, width, ts)
) WITHOUT ROWID;
INSERT INTO "buckets" VALUES(1,300000,1795412100000,3,10.0,10.5,7.15954229235649108886e-09,NULL,NULL,1);
INSERT INTO "buckets" VALUES(1,300000,1795412400000,5,10.75,11.75,1.30967237055301666259e-08,NULL,NULL,1);
INSERT INTO "buckets" VALUES(1,300000,1795412700000,4,12.0,12.75,1.15251168608665466308e-08,NULL,NULL,1);
INSERT INTO "buckets" VALUES(1,3600000,1795410000000,12,10.0,12.75,3.17813828587532043457e-08,NULL,NULL,0);
INSERT INTO "buckets" VALUES(1,86400000,1795392000000,12,10.0,12.75,3.17813828587532043457e-08,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,300000,1795412100000,2,500,1500,4.65661287307739257812e-07,NULL,NULL,1);
INSERT INTO "buckets" VALUES(2,300000,1798860900000,1,1500,1500,3.49245965480804443359e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,300000,1798864500000,1,1.5,1.5,3.49245965480804443359e-10,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,3600000,1795410000000,2,500,1500,4.65661287307739257812e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,3600000,1798858800000,1,1500,1500,3.49245965480804443359e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,3600000,1798862400000,1,1.5,1.5,3.49245965480804443359e-10,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,86400000,1795392000000,2,500,1500,4.65661287307739257812e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(2,86400000,1798848000000,2,1.5,1500,3.49595211446285247802e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(3,300000,1798860900000,3,1.25,920,4.124012775719165802e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(3,3600000,1798858800000,3,1.25,920,4.124012775719165802e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(3,86400000,1798848000000,3,1.25,920,4.124012775719165802e-07,NULL,NULL,0);
INSERT INTO "buckets" VALUES(4,300000,1798860900000,0,NULL,NULL,0.0,'comfort',1798861068000000,0);
INSERT INTO "buckets" VALUES(4,3600000,1798858800000,0,NULL,NULL,0.0,'comfort',1798861068000000,0);
INSERT INTO "buckets" VALUES(4,86400000,1798848000000,0,NULL,NULL,0.0,'comfort',1798861068000000,0);
INSERT INTO "buckets" VALUES(5,300000,1798860900000,2,0.1,9007199254740993,2097152.0,NULL,NULL,0);
INSERT INTO "buckets" VALUES(5,3600000,1798858800000,2,0.1,9007199254740993,2097152.0,NULL,NULL,0);
INSERT INTO "buckets" VALUES(5,86400000,1798848000000,2,0.1,9007199254740993,2097152.0,NULL,NULL,0);
INSERT INTO "buckets" VALUES(6,300000,1798868100000,3,80,80,5.58793544769287109375e-08,NULL,NULL,0);
INSERT INTO "buckets" VALUES(6,3600000,1798866000000,3,80,80,5.58793544769287109375e-08,NULL,NULL,0);
INSERT INTO "buckets" VALUES(6,86400000,1798848000000,3,80,80,5.58793544769287109375e-08,NULL,NULL,0);
INSERT INTO "buckets" VALUES(7,300000,1798868100000,3,7391,9273645501,3.28030791925266385078e+00,NULL,NULL,0);
INSERT INTO "buckets" VALUES(7,3600000,1798866000000,3,7391,9273645501,3.28030791925266385078e+00,NULL,NULL,0);
INSERT INTO "buckets" VALUES(7,86400000,1798848000000,3,7391,9273645501,3.28030791925266385078e+00,NULL,NULL,0);
INSERT INTO "buckets" VALUES(8,300000,1798868100000,0,NULL,NULL,0.0,'correct-horse',1798868267907000,0);
INSERT INTO "buckets" VALUES(8,3600000,1798866000000,0,NULL,NULL,0.0,'correct-horse',1798868267907000,0);
INSERT INTO "buckets" VALUES(8,86400000,1798848000000,0,NULL,NULL,0.0,'correct-horse',1798868267907000,0);
INSERT INTO "buckets" VALUES(9,300000,1798868100000,0,NULL,NULL,0.0,'battery-staple',1798868267907000,0);
INSERT INTO "buckets" VALUES(9,3600000,1798866000000,0,NULL,NULL,0.0,'battery-staple',1798868267907000,0);
INSERT INTO "buckets" VALUES(9,86400000,1798848000000,0,NULL,NULL,0.0,'battery-staple',1798868267907000,0);
INSERT INTO "buckets" VALUES(10,300000,1798868100000,1,4,4,9.31322574615478515625e-10,NULL,NULL,0);
INSERT INTO "buckets" VALUES(10,3600000,1798866000000,1,4,4,9.31322574615478515625e-10,NULL,NULL,0);
INSERT INTO "buckets" VALUES(10,86400000,1798848000000,1,4,4,9.31322574615478515625e-10,NULL,NULL,0);
INSERT INTO "buckets" VALUES(11,300000,1798868100000,0,NULL,NULL,0.0,'rtsp://admin:tr0ub4dor@camera/live',1798868267908000,0);
INSERT INTO "buckets" VALUES(11,3600000,1798866000000,0,NULL,NULL,0.0,'rtsp://admin:tr0ub4dor@camera/live',1798868267908000,0);
INSERT INTO "buckets" VALUES(11,86400000,1798848000000,0,NULL,NULL,0.0,'rtsp://admin:tr0ub4dor@camera/live',1798868267908000,0);
INSERT INTO "buckets" VALUES(12,300000,1798868100000,0,NULL,NULL,0.0,'recording',1798868267910000,0);
INSERT INTO "buckets" VALUES(12,3600000,1798866000000,0,NULL,NULL,0.0,'recording',1798868267910000,0);
INSERT INTO "buckets" VALUES(12,86400000,1798848000000,0,NULL,NULL,0.0,'recording',1798868267910000,0);
CREATE TABLE decoder_facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE deleted_series (id INTEGER PRIMARY KEY);
CREATE TABLE mcp_servers (name TEXT PRIMARY KEY, id TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE mqtt_deliveries (
    session INTEGER, sequence INTEGER, message INTEGER NOT NULL,
    qos INTEGER NOT NULL, retain INTEGER NOT NULL, subscription_ids TEXT NOT NULL, size INTEGER NOT NULL,
    expires_at REAL NOT NULL, packet_id INTEGER, released INTEGER NOT NULL DEFAULT 0, shared_filter TEXT,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;
INSERT INTO "mqtt_deliveries" VALUES(2,1,1,2,0,'',17,1.80007786960164284711e+09,1,1,NULL);
INSERT INTO "mqtt_deliveries" VALUES(2,2,2,2,0,'',18,1.80007786960979413986e+09,2,0,NULL);
INSERT INTO "mqtt_deliveries" VALUES(2,3,3,1,0,'',226,1.79947306976259565353e+09,NULL,0,NULL);
INSERT INTO "mqtt_deliveries" VALUES(2,4,4,2,0,'',17,1.80007786976548647874e+09,NULL,0,NULL);
INSERT INTO "mqtt_deliveries" VALUES(3,1,3,1,0,'7',226,1.79947306976259565353e+09,NULL,0,NULL);
INSERT INTO "mqtt_deliveries" VALUES(3,2,4,1,0,'7',17,1.8000778697655010224e+09,NULL,0,NULL);
CREATE TABLE mqtt_messages (
    id INTEGER PRIMARY KEY,
    topic TEXT, payload BLOB, qos INTEGER, retain INTEGER, client_id TEXT, properties BLOB, expires_at REAL
);
INSERT INTO "mqtt_messages" VALUES(1,'valve/set',X'72656C6561736564',2,0,'sender',X'00',NULL);
INSERT INTO "mqtt_messages" VALUES(2,'valve/set',X'696E20666C69676874',2,0,'sender',X'00',NULL);
INSERT INTO "mqtt_messages" VALUES(3,'valve/set',X'717565756564',1,0,'sender',X'0A26000262790003616461',1.79947306976259565353e+09);
INSERT INTO "mqtt_messages" VALUES(4,'valve/set',X'7265636569766564',2,0,'sender',X'00',NULL);
CREATE TABLE mqtt_received (
    session INTEGER, packet_id INTEGER, PRIMARY KEY (session, packet_id)
) WITHOUT ROWID;
INSERT INTO "mqtt_received" VALUES(1,77);
CREATE TABLE mqtt_retained (
    topic TEXT PRIMARY KEY,
    payload BLOB, qos INTEGER, retain INTEGER, client_id TEXT, properties BLOB, expires_at REAL
);
INSERT INTO "mqtt_retained" VALUES('config/mode',X'65636F',1,1,'sender',X'0D03000A746578742F706C61696E',NULL);
INSERT INTO "mqtt_retained" VALUES('config/blob',X'00FF',1,1,'sender',X'00',NULL);
CREATE TABLE mqtt_sessions (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, client_id TEXT NOT NULL,
    expiry INTEGER NOT NULL, left_at REAL
);
INSERT INTO "mqtt_sessions" VALUES(1,'ada','sender',2592000,NULL);
INSERT INTO "mqtt_sessions" VALUES(2,'valve','valve',7776000,1.79886826961114668849e+09);
INSERT INTO "mqtt_sessions" VALUES(3,'ada','panel',2592000,1.79886826961326050759e+09);
INSERT INTO "mqtt_sessions" VALUES(4,'ada','pump',60,1.79886826977805256841e+09);
CREATE TABLE mqtt_subscriptions (
    session INTEGER, filter TEXT, json TEXT NOT NULL, PRIMARY KEY (session, filter)
) WITHOUT ROWID;
INSERT INTO "mqtt_subscriptions" VALUES(2,'valve/#','{"filter":"valve/#","qos":2,"no_local":false,"retain_as_published":false,"retain_handling":0,"identifier":null,"upgrades":false}');
INSERT INTO "mqtt_subscriptions" VALUES(3,'valve/+','{"filter":"valve/+","qos":1,"no_local":false,"retain_as_published":false,"retain_handling":0,"identifier":7,"upgrades":false}');
CREATE TABLE mqtt_wills (
    owner TEXT, client_id TEXT,
    topic TEXT, payload BLOB, qos INTEGER, retain INTEGER, properties BLOB, due_at REAL,
    PRIMARY KEY (owner, client_id)
);
INSERT INTO "mqtt_wills" VALUES('ada','pump','wills/pump',X'676F6E65',1,1,X'05180000003C',1.79886832977807855607e+09);
INSERT INTO "mqtt_wills" VALUES('ada','fan','wills/fan',X'676F6E65',1,1,X'00',NULL);
CREATE TABLE points (
    series INTEGER, ts INTEGER, serial INTEGER, stored, in_thousandths INTEGER, unit TEXT, tie INTEGER,
    value AS (iif(in_thousandths, stored / 1000.0, stored)),
    PRIMARY KEY (series, ts, serial, stored, in_thousandths)
) WITHOUT ROWID;
INSERT INTO "points" VALUES(2,1798861067000,0,1500,0,NULL,0);
INSERT INTO "points" VALUES(2,1798864667000,0,1500,1,'kW',0);
INSERT INTO "points" VALUES(3,1798861067000,0,850,0,NULL,0);
INSERT INTO "points" VALUES(3,1798861068000,0,1250,1,'kW',0);
INSERT INTO "points" VALUES(3,1798861069000,0,920,0,NULL,0);
INSERT INTO "points" VALUES(4,1798861067000,0,'eco',0,NULL,0);
INSERT INTO "points" VALUES(4,1798861068000,0,'comfort',0,NULL,0);
INSERT INTO "points" VALUES(5,1798861067000,0,9007199254740993,0,NULL,0);
INSERT INTO "points" VALUES(5,1798861068000,0,100,1,NULL,0);
INSERT INTO "points" VALUES(6,1798868267900,0,80,0,NULL,0);
INSERT INTO "points" VALUES(6,1798868267903,0,80,0,NULL,0);
INSERT INTO "points" VALUES(6,1798868267906,0,80,0,NULL,0);
INSERT INTO "points" VALUES(7,1798868267900,0,4815162342,0,NULL,0);
INSERT INTO "points" VALUES(7,1798868267903,0,7391,0,NULL,0);
INSERT INTO "points" VALUES(7,1798868267906,0,9273645501,0,NULL,0);
INSERT INTO "points" VALUES(8,1798868267907,0,'correct-horse',0,NULL,0);
INSERT INTO "points" VALUES(9,1798868267907,0,'battery-staple',0,NULL,0);
INSERT INTO "points" VALUES(10,1798868267907,0,4,0,NULL,0);
INSERT INTO "points" VALUES(11,1798868267908,0,'rtsp://admin:tr0ub4dor@camera/live',0,NULL,0);
INSERT INTO "points" VALUES(12,1798868267909,0,'cannot open ftp://backup:sw0rdfish@nas',0,NULL,0);
INSERT INTO "points" VALUES(12,1798868267910,0,'recording',0,NULL,0);
CREATE TABLE recent_points (
    series INTEGER, ts INTEGER, serial INTEGER, value, unit TEXT, tie INTEGER,
    PRIMARY KEY (ts, series, serial, value)
) WITHOUT ROWID;
INSERT INTO "recent_points" VALUES(1,1798861067000,0,18.25,NULL,0);
INSERT INTO "recent_points" VALUES(13,1798868266000,0,-20,NULL,0);
INSERT INTO "recent_points" VALUES(13,1798868267000,0,-4.5,NULL,0);
INSERT INTO "recent_points" VALUES(14,1798868269767,0,'eco',NULL,0);
CREATE TABLE retention_date (id INTEGER PRIMARY KEY, ts INTEGER NOT NULL);
INSERT INTO "retention_date" VALUES(0,1798868269510);
CREATE TABLE sensor_details (
    sensor_id TEXT PRIMARY KEY, label TEXT, silent_after REAL, usual_gap INTEGER, announced TEXT,
    is_live INTEGER  -- it has been heard, not only imported
) WITHOUT ROWID

;
INSERT INTO "sensor_details" VALUES('boiler',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('camera',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('config',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('freezer',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('front/lock',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('heater',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('oven',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('pond','Garden pond',NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('router',NULL,NULL,NULL,NULL,1);
INSERT INTO "sensor_details" VALUES('tank',NULL,NULL,NULL,NULL,1);
CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor_id TEXT NOT NULL, metric TEXT NOT NULL,
    unit TEXT,       -- of its first reading
    user_unit TEXT,  -- takes the place of any other
    UNIQUE (sensor_id, metric)
);
INSERT INTO "series" VALUES(1,'pond','temperature','°C',NULL);
INSERT INTO "series" VALUES(2,'oven','power','W',NULL);
INSERT INTO "series" VALUES(3,'heater','power','W',NULL);
INSERT INTO "series" VALUES(4,'boiler','mode',NULL,NULL);
INSERT INTO "series" VALUES(5,'tank','level',NULL,'L');
INSERT INTO "series" VALUES(6,'front/lock','battery',NULL,NULL);
INSERT INTO "series" VALUES(7,'front/lock','pin_code',NULL,NULL);
INSERT INTO "series" VALUES(8,'router','password',NULL,NULL);
INSERT INTO "series" VALUES(9,'router','pass',NULL,NULL);
INSERT INTO "series" VALUES(10,'router','clients',NULL,NULL);
INSERT INTO "series" VALUES(11,'camera','stream',NULL,NULL);
INSERT INTO "series" VALUES(12,'camera','log',NULL,NULL);
INSERT INTO "series" VALUES(13,'freezer','temperature','°C',NULL);
INSERT INTO "series" VALUES(14,'config','mode',NULL,NULL);
CREATE TABLE unreadable (
    id INTEGER PRIMARY KEY, ts INTEGER, topic TEXT, client_id TEXT, reason TEXT, size INTEGER, payload BLOB
);
INSERT INTO "unreadable" VALUES(1,1798868267911,'garage','auto-b7e9bd14694645e4','the payload is not valid JSON: Input data was truncated',39,X'7B226F70656E223A20312C202270617373776F7264223A20226F70656E2D736573616D65222C20');
INSERT INTO "unreadable" VALUES(2,1798868269768,'config/blob','sender','the payload is binary, or text that is not UTF-8',2,X'00FF');
CREATE TABLE uptime_clocks (
    sensor_id TEXT PRIMARY KEY, booted_at INTEGER NOT NULL
) WITHOUT ROWID
;
CREATE INDEX mqtt_deliveries_by_message ON mqtt_deliveries (message);
CREATE INDEX mqtt_deliveries_by_expiry ON mqtt_deliveries (expires_at) WHERE packet_id IS NULL;
CREATE TRIGGER mqtt_last_delivery AFTER DELETE ON mqtt_deliveries
WHEN NOT EXISTS (SELECT 1 FROM mqtt_deliveries WHERE message = old.message)
BEGIN DELETE FROM mqtt_messages WHERE id = old.message; END;
CREATE VIEW readings (sensor_id, metric, value, unit, ts) AS
    SELECT sensor_id, metric, value, iif(typeof(p.value) = 'text', NULL, nullif(coalesce(s.user_unit, p.unit, s.unit), '')), ts FROM series s JOIN points p ON p.series = s.id
    UNION ALL
    SELECT sensor_id, metric, value, iif(typeof(p.value) = 'text', NULL, nullif(coalesce(s.user_unit, p.unit, s.unit), '')), ts FROM series s JOIN recent_points p ON p.series = s.id;
CREATE VIEW rollups (sensor_id, metric, width, ts, min, max, mean, count) AS
    SELECT sensor_id, metric, width, ts, min(min), max(max), total(total) / sum(count) * 4294967296.0,
        sum(count)
    FROM (
        SELECT sensor_id, metric, width, ts, min, max, total, count
        FROM series JOIN buckets ON series = id WHERE count
        UNION ALL
        SELECT sensor_id, metric, width, ts / width * width, value, value, value / 4294967296.0, 1
        FROM series JOIN recent_points ON series = id JOIN (SELECT 86400000 AS width UNION ALL SELECT 3600000 AS width UNION ALL SELECT 300000 AS width) WHERE typeof(value) != 'text'
    ) GROUP BY sensor_id, metric, width, ts;
CREATE INDEX unreadable_by_topic ON unreadable (topic);
CREATE TRIGGER unreadable_is_bounded AFTER INSERT ON unreadable BEGIN
    DELETE FROM unreadable WHERE id IN (
        SELECT id FROM unreadable WHERE topic = new.topic ORDER BY id DESC LIMIT 1 OFFSET 10
    );
    DELETE FROM unreadable WHERE id IN (
        SELECT id FROM unreadable ORDER BY id DESC LIMIT 1 OFFSET 500
    );
END;
CREATE INDEX alert_deliveries_done ON alert_deliveries (id) WHERE status != 'waiting'

;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('series',14);
COMMIT;
