"""The broker's durable state, in the instance's own file and so in the same commits as its readings."""

import asyncio
import sqlite3
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import msgspec
import structlog

from gateway.agents.runtime.mqtt import reads
from gateway.mqtt import (
    Cursor,
    Delivery,
    Inflight,
    Message,
    Page,
    SessionKey,
    Snapshot,
    Subscription,
    Timestamps,
    Will,
    write_properties,
)
from gateway.storage import Database, StorageError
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
log = structlog.get_logger()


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
        snapshot, self._last_message_id, abandoned = await self._database.read(reads.snapshot)
        for backlog_id in abandoned:
            self.purge_deliveries(backlog_id, _everything)
        return snapshot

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
            await self._read(partial(reads.purge_step, ranges=ranges), partial(self._delete_step, taken))
        self._is_purging = False

    def _delete_step(self, taken: dict[int, Ranges], step: reads.PurgeStep) -> None:
        self._last_message = None  # it may go with these deliveries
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
    return " ".join(map(str, delivery.subscription_ids)) if delivery.subscription_ids else ""


def _columns(message: Message) -> tuple[Any, ...]:
    content = (message.topic, message.payload, message.qos, message.retain)
    return (*content, message.client_id, write_properties(message.properties), message.expires_at)
