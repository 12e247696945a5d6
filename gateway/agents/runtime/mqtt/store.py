"""The broker's durable state, in the instance's own file and so in the same commits as its readings."""

import asyncio
import sqlite3
import sys
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import msgspec
import structlog

from gateway.agents.runtime.mqtt import reads
from gateway.mqtt import (
    Cursor,
    Delivery,
    Message,
    Page,
    SessionKey,
    Snapshot,
    Subscription,
    Timestamps,
    Will,
    write_properties,
)
from gateway.storage import Database, Statement, StorageError
from gateway.storage.commits import STATEMENT_BYTES
from gateway.storage.statements import NULL, with_cells
from gateway.times import Jump

T = TypeVar("T")
Ranges = Callable[[], list[tuple[int, int]]]

_READ_RETRY_SECONDS = 1
_BACKLOGS_PER_PURGE = 50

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
_IS_LISTED = "(session, sequence) IN (SELECT * FROM (VALUES {rows}))"
_MARK_SENT = """
    UPDATE mqtt_deliveries SET packet_id = column3 FROM (VALUES {rows})
    WHERE session = column1 AND sequence = column2
"""
log = structlog.get_logger()


@dataclass(slots=True)
class _BacklogChanges:
    """The rows of one commit, as flat lists of cells. A statement for each row would cost twice as much."""

    messages: list[Any] = field(default_factory=list)
    deliveries: list[Any] = field(default_factory=list)
    sent: list[int] = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    deleted: list[int] = field(default_factory=list)

    def statements(self) -> Iterator[Statement]:
        """In the order of a delivery's life."""
        for template, cells, columns in (
            ("INSERT INTO mqtt_messages VALUES {rows}", self.messages, 9),
            ("INSERT INTO mqtt_deliveries VALUES {rows}", self.deliveries, 11),
            (_MARK_SENT, self.sent, 3),
            (f"UPDATE mqtt_deliveries SET released = 1 WHERE {_IS_LISTED}", self.released, 2),
            (f"DELETE FROM mqtt_deliveries WHERE {_IS_LISTED}", self.deleted, 2),
        ):
            yield from with_cells(template, cells, columns)


class MqttStore:
    def __init__(self, database: Database, spawn: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        self._database = database
        self._write: Callable[..., None] = database.write
        self._changed: Callable[[int], None] = database.changed
        self._gathered: _BacklogChanges | None = None
        self._spawn = spawn
        self._last_message: Message | None = None
        self._last_message_id = 0
        self._stamps = Timestamps()
        self._to_purge: dict[int, Ranges] = {}
        self._is_purging = False

    async def load(self) -> Snapshot:
        snapshot, self._last_message_id, abandoned = await self._database.read(reads.snapshot)
        for backlog_id in abandoned:
            self.purge_deliveries(backlog_id, _everything)
        return snapshot

    def move_deadlines(self, jump: Jump) -> None:
        self._write_gathered()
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
        self._write_gathered()
        self._write = self._changed = lambda *_: None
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
        message, size = delivery.message, STATEMENT_BYTES
        gathered = self._gathered or self._start_gathering()
        if message is not self._last_message:
            self._last_message = message
            self._last_message_id += 1
            if message.sent_at_us is None:
                message.sent_at_us = self._stamps.next()
            gathered.messages += self._last_message_id, *_columns(message), message.sent_at_us
            size += delivery.size + STATEMENT_BYTES
        gathered.deliveries += (
            session_id,
            delivery.sequence,
            self._last_message_id,
            delivery.qos,
            1 if delivery.retain else 0,  # a bool is as slow to bind as None
            _identifiers(delivery) if delivery.subscription_ids else "",
            delivery.size,
            delivery.expires_at,
            packet_id or NULL,
            0,
            delivery.shared_filter or NULL,
        )
        self._changed(size)

    def save_sent(self, session_id: int, sequence: int, packet_id: int) -> None:
        (self._gathered or self._start_gathering()).sent += session_id, sequence, packet_id

    def save_released(self, session_id: int, sequence: int) -> None:
        (self._gathered or self._start_gathering()).released += session_id, sequence

    def delete_delivery(self, session_id: int, sequence: int) -> None:
        self._last_message = None  # it may go with this delivery
        (self._gathered or self._start_gathering()).deleted += session_id, sequence

    def _start_gathering(self) -> _BacklogChanges:
        self._gathered = _BacklogChanges()
        self._database.before_commit(self._write_gathered)
        self._changed(STATEMENT_BYTES)
        return self._gathered

    def _write_gathered(self) -> None:
        """As the batch closes, and before any other statement on messages or deliveries."""
        gathered, self._gathered = self._gathered, None
        for statement in gathered.statements() if gathered else ():
            self._write(*statement)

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
            await self._read(partial(reads.purge_step, ranges=ranges), partial(self._delete_step, taken))
        self._is_purging = False

    def _delete_step(self, taken: dict[int, Ranges], step: reads.PurgeStep) -> None:
        self._write_gathered()
        self._last_message = None  # it may go with these deliveries
        for each in step.ranges:
            self._write(
                "DELETE FROM mqtt_deliveries WHERE session = ? AND sequence > ? AND sequence <= ?", each
            )
        for key in step.unfinished:
            self._to_purge.setdefault(key, taken[key])

    def copy_delivery(self, log_id: int, session_id: int, delivery: Delivery) -> None:
        self._write_gathered()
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

    def fetch_deliveries(self, session_id: int, after: int, upto: int, then: Callable[[Page], None]) -> None:
        self._spawn(self._read(lambda file: reads.page(file, session_id, after, upto), then))

    def find_expired(self, now: float, then: Callable[[list[tuple[int, int, int]]], None]) -> None:
        self._spawn(self._read(lambda file: reads.expired(file, now), then))

    def save_retained(self, message: Message) -> None:
        row = (*_columns(message), message.owner)
        self._write("REPLACE INTO mqtt_retained VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row, message.size)

    def delete_retained(self, topic: str) -> None:
        self._write("DELETE FROM mqtt_retained WHERE topic = ?", (topic,))

    def save_will(self, key: SessionKey, will: Will) -> None:
        packet, properties = will.packet, write_properties(will.packet.properties)
        row = (*key, packet.topic, packet.payload, packet.qos, packet.retain, properties, will.due_at)
        self._write("REPLACE INTO mqtt_wills VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row, len(packet.payload))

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


def _everything() -> list[tuple[int, int]]:
    return [(0, sys.maxsize)]


def _identifiers(delivery: Delivery) -> str:
    return " ".join(map(str, delivery.subscription_ids))


def _columns(message: Message) -> tuple[Any, ...]:
    content = (message.topic, message.payload, message.qos, int(message.retain))
    expires_at = NULL if message.expires_at is None else message.expires_at
    return (*content, message.client_id, write_properties(message.properties), expires_at)
