"""The broker's durable state, in the instance's own file and so in the same commits as its readings."""

import asyncio
import sqlite3
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple, TypeVar

import msgspec
import structlog

from gateway.mqtt import (
    Cursor,
    Delivery,
    Inflight,
    Message,
    Properties,
    Publish,
    SessionKey,
    Snapshot,
    StoredSession,
    Subscription,
    Timestamps,
    Will,
    read_stored_properties,
    write_properties,
)
from gateway.storage import Database, Migrations, Repair, StorageError
from gateway.times import Jump

T = TypeVar("T")
Range = tuple[int, int, int]  # a backlog's id, and its deliveries after one sequence number and up to another
Ranges = Callable[[], list[tuple[int, int]]]

PAGE_MESSAGES = 500
PAGE_BYTES = 1024 * 1024
_READ_RETRY_SECONDS = 1
# A purge goes in steps so short that other clients' commits hardly wait.
_BACKLOGS_PER_PURGE = 50
_STEP_ROWS = 500
_STEP_BYTES = 1024 * 1024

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

_STORED_TIMES = {
    "mqtt_sessions": "left_at",
    "mqtt_wills": "due_at",
    "mqtt_retained": "expires_at",
    "mqtt_messages": "expires_at",
    "mqtt_deliveries": "expires_at",
}
_EXPIRE_WITH_MESSAGES = """
    UPDATE mqtt_deliveries SET expires_at = (SELECT expires_at FROM mqtt_messages WHERE id = message)
    WHERE expires_at > (SELECT expires_at FROM mqtt_messages WHERE id = message)
"""
_NEXT_EXPIRY = """
    SELECT min(moment) FROM (
        SELECT min(expires_at) AS moment FROM mqtt_deliveries WHERE packet_id IS NULL AND expires_at > :now
        UNION ALL SELECT min(expires_at) FROM mqtt_retained WHERE expires_at > :now
    )
"""
_LAST_DATE = """
    SELECT max(moment) FROM (
        SELECT left_at AS moment FROM mqtt_sessions
        UNION ALL SELECT expires_at - :backlog FROM mqtt_deliveries
    ) WHERE moment <= :upto
"""

log = structlog.get_logger()


class Step(NamedTuple):
    ranges: list[Range]
    unfinished: set[int]  # the backlogs that may have more


class MqttStore:
    def __init__(self, database: Database, spawn: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        self._database = database
        self._write: Callable[..., None] = database.write
        self._spawn = spawn
        self._last_message: Message | None = None
        self._last_message_id = 0
        self._stamps = Timestamps()
        self._to_purge: dict[int, Ranges] = {}
        self._is_purging = False

    async def load(self) -> Snapshot:
        snapshot, self._last_message_id, abandoned = await self._database.read(_read_snapshot)
        for backlog_id in abandoned:
            self.purge_deliveries(backlog_id, _everything)
        return snapshot

    async def next_expiry(self, now: float) -> float | None:
        """Of the queued and retained messages."""
        row = await self._database.read(lambda file: file.execute(_NEXT_EXPIRY, {"now": now}).fetchone())
        return float(row[0]) if row[0] else None

    def move_deadlines(self, jump: Jump) -> None:
        for table, column in _STORED_TIMES.items():
            self._write(
                f"UPDATE {table} SET {column} = {column} + ? WHERE {column} < ?", (jump.seconds, jump.reach)
            )
        if jump.missed:  # an expiry that the sender chose counts it, so that no stale command acts
            for table in ("mqtt_retained", "mqtt_messages"):
                self._write(
                    f"UPDATE {table} SET expires_at = expires_at - ? WHERE expires_at", (jump.missed,)
                )
            self._write(_EXPIRE_WITH_MESSAGES)

    def detach(self) -> None:
        """Write no more. The file is left as a crash would leave it."""
        self._write = lambda *_: None
        self._to_purge.clear()
        self._is_purging = True  # so that none begins

    def save_session(self, session_id: int, key: SessionKey, expiry: int, left_at: float | None) -> None:
        self._write("REPLACE INTO mqtt_sessions VALUES (?, ?, ?, ?, ?)", (session_id, *key, expiry, left_at))

    def delete_session(self, session_id: int) -> None:
        self._write("DELETE FROM mqtt_sessions WHERE id = ?", (session_id,))
        for table in ("mqtt_subscriptions", "mqtt_received"):
            self._write(f"DELETE FROM {table} WHERE session = ?", (session_id,))
        self.purge_deliveries(session_id, _everything)

    def save_subscription(self, session_id: int, subscription: Subscription) -> None:
        json = msgspec.json.encode(subscription).decode()
        row = (session_id, subscription.filter, json)
        self._write("REPLACE INTO mqtt_subscriptions VALUES (?, ?, ?)", row, 2 * len(json))

    def delete_subscription(self, session_id: int, topic_filter: str) -> None:
        self._write(
            "DELETE FROM mqtt_subscriptions WHERE session = ? AND filter = ?", (session_id, topic_filter)
        )

    def save_received(self, session_id: int, packet_id: int) -> None:
        self._write("REPLACE INTO mqtt_received VALUES (?, ?)", (session_id, packet_id))

    def delete_received(self, session_id: int, packet_id: int) -> None:
        self._write("DELETE FROM mqtt_received WHERE session = ? AND packet_id = ?", (session_id, packet_id))

    def save_delivery(self, session_id: int, delivery: Delivery, packet_id: int | None) -> None:
        message = delivery.message
        if message is not self._last_message:
            self._last_message = message
            self._last_message_id += 1
            if message.sent_at_us is None:
                message.sent_at_us = self._stamps.next()
            row = (self._last_message_id, *_columns(message), message.sent_at_us)
            self._write("INSERT INTO mqtt_messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row, delivery.size)
        self._write(
            "INSERT INTO mqtt_deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
            (
                session_id,
                delivery.sequence,
                self._last_message_id,
                delivery.qos,
                delivery.retain,
                _identifiers(delivery),
                delivery.size,
                delivery.expires_at,
                packet_id,
                delivery.shared_filter,
            ),
        )

    def save_inflight(self, session_id: int, packet_id: int, flight: Inflight) -> None:
        self._write(
            "UPDATE mqtt_deliveries SET packet_id = ?, released = ? WHERE session = ? AND sequence = ?",
            (packet_id, flight.released, session_id, flight.sequence),
        )

    def delete_delivery(self, session_id: int, sequence: int) -> None:
        self._last_message = None  # it may go with this delivery
        self._write("DELETE FROM mqtt_deliveries WHERE session = ? AND sequence = ?", (session_id, sequence))

    def purge_deliveries(self, backlog_id: int, ranges: Ranges) -> None:
        self._to_purge[backlog_id] = ranges
        if not self._is_purging:
            self._is_purging = True
            self._spawn(self._purge())

    async def _purge(self) -> None:
        """One step for each commit. What a crash leaves is found again at the next start."""
        while self._to_purge:
            taken = {
                key: self._to_purge.pop(key) for key in list(islice(self._to_purge, _BACKLOGS_PER_PURGE))
            }
            ranges = [(key, *each) for key, ranges_of in taken.items() for each in ranges_of()]
            await self._read(partial(_find_step, ranges=ranges), partial(self._delete_step, taken))
        self._is_purging = False

    def _delete_step(self, taken: dict[int, Ranges], step: Step) -> None:
        self._last_message = None
        for each in step.ranges:
            self._write(
                "DELETE FROM mqtt_deliveries WHERE session = ? AND sequence > ? AND sequence <= ?", each
            )
        for key in step.unfinished:
            self._to_purge.setdefault(key, taken[key])

    def copy_delivery(self, log_id: int, session_id: int, delivery: Delivery) -> None:
        self._write(
            """
            INSERT INTO mqtt_deliveries SELECT ?, sequence, message, ?, ?, ?, size, expires_at, NULL, 0, NULL
            FROM mqtt_deliveries WHERE session = ? AND sequence = ?
            """,
            (session_id, delivery.qos, delivery.retain, _identifiers(delivery), log_id, delivery.sequence),
        )

    def save_cursor(self, session_id: int, cursor: Cursor) -> None:
        json = msgspec.json.encode(cursor.subscriptions).decode()
        row = (cursor.id, session_id, cursor.log, cursor.after, cursor.upto, json)
        self._write("REPLACE INTO mqtt_cursors VALUES (?, ?, ?, ?, ?, ?)", row, len(json))

    def delete_cursor(self, cursor: Cursor) -> None:
        self._write("DELETE FROM mqtt_cursors WHERE id = ?", (cursor.id,))

    def fetch_deliveries(
        self,
        session_id: int,
        after: int,
        upto: int,
        then: Callable[[list[tuple[Delivery, int | None]]], None],
    ) -> None:
        self._spawn(self._read(lambda file: _read_page(file, session_id, after, upto), then))

    def find_expired(self, now: float, then: Callable[[list[tuple[int, int, int]]], None]) -> None:
        query = """
            SELECT session, sequence, size FROM mqtt_deliveries
            WHERE packet_id IS NULL AND expires_at <= ? LIMIT 5000
        """
        self._spawn(self._read(lambda file: file.execute(query, (now,)).fetchall(), then))

    def save_retained(self, message: Message) -> None:
        row = (*_columns(message), message.owner)
        self._write("REPLACE INTO mqtt_retained VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row, message.size)

    def delete_retained(self, topic: str) -> None:
        self._write("DELETE FROM mqtt_retained WHERE topic = ?", (topic,))

    def save_will(self, key: SessionKey, will: Will) -> None:
        packet = will.packet
        row = (
            *key,
            packet.topic,
            packet.payload,
            packet.qos,
            packet.retain,
            write_properties(packet.properties),
        )
        self._write(
            "REPLACE INTO mqtt_wills VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*row, will.due_at),
            len(packet.payload),
        )

    def delete_will(self, key: SessionKey) -> None:
        self._write("DELETE FROM mqtt_wills WHERE owner = ? AND client_id = ?", key)

    async def _read(self, query: Callable[[sqlite3.Connection], T], then: Callable[[T], None]) -> None:
        """Read what was written so far. A subscriber waits for the answer, so a failure is tried again."""
        while True:
            try:
                await self._database.flush()
                result = await self._database.read(query)
            except (StorageError, sqlite3.Error) as error:
                log.debug("backlog_unreadable", error=str(error))
                await asyncio.sleep(_READ_RETRY_SECONDS)
            else:
                then(result)
                return


def last_date_in(file: sqlite3.Connection, upto: float, backlog_seconds: float) -> float | None:
    """The latest date up to `upto` at which, by its sessions and messages, the broker was running."""
    moment: float | None = file.execute(_LAST_DATE, {"upto": upto, "backlog": backlog_seconds}).fetchone()[0]
    return moment


def _find_step(file: sqlite3.Connection, ranges: list[Range]) -> Step:
    """The first parts of the ranges, as much as is quick to delete."""
    found: list[Range] = []
    rows = size = 0
    for place, (backlog, after, upto) in enumerate(ranges):
        last = None
        for last, row_size in file.execute(
            """SELECT sequence, size FROM mqtt_deliveries
            WHERE session = ? AND sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?""",
            (backlog, after, upto, _STEP_ROWS),
        ).fetchall():
            rows, size = rows + 1, size + row_size
            if rows >= _STEP_ROWS or size >= _STEP_BYTES:
                return Step([*found, (backlog, after, last)], {each[0] for each in ranges[place:]})
        if last is not None:
            found.append((backlog, after, last))
    return Step(found, set())


def _everything() -> list[tuple[int, int]]:
    return [(0, sys.maxsize)]


def _identifiers(delivery: Delivery) -> str:
    return " ".join(map(str, delivery.subscription_ids)) if delivery.subscription_ids else ""


def _columns(message: Message) -> tuple[Any, ...]:
    properties = write_properties(message.properties)
    return (
        message.topic,
        message.payload,
        message.qos,
        message.retain,
        message.client_id,
        properties,
        message.expires_at,
    )


def _message(columns: list[Any], **more: Any) -> Message:
    topic, payload, qos, retain, client_id, properties, expires_at = columns
    return Message(
        topic,
        payload,
        qos,
        bool(retain),
        client_id,
        properties=_properties(properties),
        expires_at=expires_at,
        **more,
    )


def _properties(stored: bytes) -> Properties:
    return read_stored_properties(stored)


def _read_page(
    file: sqlite3.Connection, session_id: int, after: int, upto: int
) -> list[tuple[Delivery, int | None]]:
    rows = file.execute(
        """
        SELECT d.sequence, d.qos, d.retain, d.subscription_ids, d.size, d.expires_at, d.packet_id,
            d.shared_filter, m.*
        FROM mqtt_deliveries d JOIN mqtt_messages m ON m.id = d.message
        WHERE d.session = ? AND d.sequence > ? AND d.sequence <= ? ORDER BY d.sequence LIMIT ?
        """,
        (session_id, after, upto, PAGE_MESSAGES),
    )
    page, page_bytes = [], 0
    for sequence, qos, retain, identifiers, size, expires_at, packet_id, shared, _, *columns in rows:
        message = _message(columns[:-1], sent_at_us=columns[-1])
        delivery = Delivery(message, qos, bool(retain), tuple(map(int, identifiers.split())), shared)
        delivery.sequence, delivery.size, delivery.expires_at = sequence, size, expires_at
        page.append((delivery, packet_id))
        page_bytes += size
        if page_bytes >= PAGE_BYTES:
            break
    return page


def _read_snapshot(file: sqlite3.Connection) -> tuple[Snapshot, int, set[int]]:
    """Also gives the last message's id, and the ids of the backlogs that ended sessions and logs left."""
    sessions = {
        session_id: StoredSession(session_id, (owner, client_id), expiry, left_at)
        for session_id, owner, client_id, expiry, left_at in file.execute(
            "SELECT * FROM mqtt_sessions ORDER BY id"
        )
    }
    for session_id, json in file.execute("SELECT session, json FROM mqtt_subscriptions"):
        sessions[session_id].subscriptions.append(msgspec.json.decode(json, type=Subscription))
    for session_id, packet_id in file.execute("SELECT * FROM mqtt_received"):
        sessions[session_id].received.add(packet_id)
    backlogs, last_sequence = set(), 0
    for backlog_id, *totals in file.execute(
        "SELECT session, count(*), sum(size), max(sequence) FROM mqtt_deliveries GROUP BY session"
    ):
        backlogs.add(backlog_id)
        last_sequence = max(last_sequence, totals[-1])
        if session := sessions.get(backlog_id):
            session.backlog_messages, session.backlog_bytes, session.last_sequence = totals
    logs = _read_cursors(file, sessions)
    last_sequence = max([last_sequence, *(c.upto or c.after for s in sessions.values() for c in s.cursors)])
    for session_id, packet_id, sequence, qos, size, released in file.execute(
        "SELECT session, packet_id, sequence, qos, size, released FROM mqtt_deliveries WHERE packet_id > 0"
    ):
        if session := sessions.get(session_id):
            session.inflight[packet_id] = Inflight(sequence, qos, size, bool(released))

    retained = [_message(row, owner=owner) for *row, owner in file.execute("SELECT * FROM mqtt_retained")]
    wills = {
        (owner, client_id): Will(
            Publish(topic, payload, qos, bool(retain), 0, _properties(properties)), due_at
        )
        for owner, client_id, topic, payload, qos, retain, properties, due_at in file.execute(
            "SELECT * FROM mqtt_wills"
        )
    }
    (last_message_id,) = file.execute("SELECT coalesce(max(id), 0) FROM mqtt_messages").fetchone()
    last_id = max([0, *sessions, *logs, *backlogs])
    snapshot = Snapshot(list(sessions.values()), retained, wills, last_id, last_sequence)
    return snapshot, last_message_id, backlogs - logs - sessions.keys()


def _read_cursors(file: sqlite3.Connection, sessions: dict[int, StoredSession]) -> set[int]:
    """Give the sessions their cursors, and count in what those cover. Gives the ids of the logs."""
    by_log: dict[int, list[tuple[StoredSession, Cursor]]] = {}
    for cursor_id, session_id, log_id, after, upto, json in file.execute("SELECT * FROM mqtt_cursors"):
        cursor = Cursor(cursor_id, log_id, after, upto, msgspec.json.decode(json, type=list[Subscription]))
        by_log.setdefault(log_id, []).append((sessions[session_id], cursor))
    for log_id, cursors in by_log.items():
        # Running totals, so that a row is read once however many cursors cover it.
        ends = sorted({end for _, cursor in cursors for end in (cursor.after, cursor.upto or sys.maxsize)})
        totals = {ends[0]: (0, 0)}
        for after, upto in pairwise(ends):
            totals[upto] = file.execute(
                """SELECT ? + count(*), ? + coalesce(sum(size), 0) FROM mqtt_deliveries
                WHERE session = ? AND sequence > ? AND sequence <= ?""",
                (*totals[after], log_id, after, upto),
            ).fetchone()
        for session, cursor in cursors:
            first, last = totals[cursor.after], totals[cursor.upto or sys.maxsize]
            cursor.messages = last[0] - first[0]
            session.cursors.append(cursor)
            session.backlog_messages += cursor.messages
            session.backlog_bytes += last[1] - first[1]
    return set(by_log)
