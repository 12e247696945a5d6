"""The newest messages that could not be read or stored, for the user to see why."""

import sqlite3

from msgspec import Struct

from gateway.agents import Message
from gateway.hub.decoders import redact
from gateway.storage import Database

MAX_MESSAGES = 500
MAX_PER_TOPIC = 10  # so that one broken device does not push out the others
KEPT_BYTES = 2048

SCHEMA = f"""
CREATE TABLE IF NOT EXISTS unreadable (
    id INTEGER PRIMARY KEY, ts INTEGER, topic TEXT, client_id TEXT, reason TEXT, size INTEGER, payload BLOB
);
CREATE INDEX IF NOT EXISTS unreadable_by_topic ON unreadable (topic);
CREATE TRIGGER IF NOT EXISTS unreadable_is_bounded AFTER INSERT ON unreadable BEGIN
    DELETE FROM unreadable WHERE id IN (
        SELECT id FROM unreadable WHERE topic = new.topic ORDER BY id DESC LIMIT 1 OFFSET {MAX_PER_TOPIC}
    );
    DELETE FROM unreadable WHERE id IN (
        SELECT id FROM unreadable ORDER BY id DESC LIMIT 1 OFFSET {MAX_MESSAGES}
    );
END
"""


class UnreadableMessage(Struct, rename="camel"):
    ts: int
    topic: str
    client_id: str
    reason: str
    size: int
    payload: str  # its start, with bytes that are not UTF-8 written as \\xff


def keep_unreadable(database: Database, message: Message, reason: str, now: int) -> None:
    kept = redact(message.topic, message.payload[: 2 * KEPT_BYTES])[:KEPT_BYTES]
    row = (
        now,
        message.topic[:KEPT_BYTES],
        message.client_id,
        reason[:KEPT_BYTES],
        len(message.payload),
        kept,
    )
    database.write("INSERT INTO unreadable VALUES (NULL, ?, ?, ?, ?, ?, ?)", row, len(kept))


def read_unreadable(file: sqlite3.Connection) -> list[UnreadableMessage]:
    rows = file.execute("SELECT * FROM unreadable ORDER BY id DESC")
    return [
        UnreadableMessage(ts, topic, client_id, reason, size, payload.decode(errors="backslashreplace"))
        for _, ts, topic, client_id, reason, size, payload in rows
    ]
