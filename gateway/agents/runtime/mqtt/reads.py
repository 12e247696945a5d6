"""Queries on the broker's tables. Each runs on a reader's thread, and sees what is committed."""

import sqlite3
import sys
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from gateway.mqtt import (
    Cursor,
    Delivery,
    Inflight,
    Message,
    Page,
    Snapshot,
    StoredSession,
    Subscription,
    Will,
    read_stored_properties,
)

Range = tuple[int, int, int]  # a backlog's id, and its deliveries after one sequence number and up to another

PAGE_MESSAGES = 500
PAGE_BYTES = 1024 * 1024
# A purge goes in steps so short that other clients' commits hardly wait.
_STEP_ROWS = 500
_STEP_BYTES = 1024 * 1024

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


class PurgeStep(NamedTuple):
    ranges: list[Range]
    unfinished: set[int]  # the backlogs that may have more


def next_expiry(file: sqlite3.Connection, now: float) -> float | None:
    """Of the queued and retained messages."""
    moment: float | None = file.execute(_NEXT_EXPIRY, {"now": now}).fetchone()[0]
    return moment


def expired(file: sqlite3.Connection, now: float) -> list[tuple[int, int, int]]:
    query = """
        SELECT session, sequence, size FROM mqtt_deliveries
        WHERE packet_id IS NULL AND expires_at <= ? LIMIT 5000
    """
    return file.execute(query, (now,)).fetchall()


def last_date_in(file: sqlite3.Connection, upto: float, backlog_seconds: float) -> float | None:
    """The latest date up to `upto` at which, by its sessions and messages, the broker was running."""
    moment: float | None = file.execute(_LAST_DATE, {"upto": upto, "backlog": backlog_seconds}).fetchone()[0]
    return moment


def purge_step(file: sqlite3.Connection, ranges: list[Range]) -> PurgeStep:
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
                return PurgeStep([*found, (backlog, after, last)], {each[0] for each in ranges[place:]})
        if last is not None:
            found.append((backlog, after, last))
    return PurgeStep(found, set())


def page(file: sqlite3.Connection, session_id: int, after: int, upto: int) -> Page:
    rows = file.execute(
        """
        SELECT d.sequence, d.qos, d.retain, d.subscription_ids, d.size, d.expires_at, d.packet_id,
            d.shared_filter, m.*
        FROM mqtt_deliveries d JOIN mqtt_messages m ON m.id = d.message
        WHERE d.session = ? AND d.sequence > ? AND d.sequence <= ? ORDER BY d.sequence LIMIT ?
        """,
        (session_id, after, upto, PAGE_MESSAGES),
    )
    deliveries, page_bytes = [], 0
    for sequence, qos, retain, identifiers, size, expires_at, packet_id, shared, _, *columns in rows:
        message = _message(columns[:-1], sent_at_us=columns[-1])
        delivery = Delivery(message, qos, bool(retain), tuple(map(int, identifiers.split())), shared)
        delivery.sequence, delivery.size, delivery.expires_at = sequence, size, expires_at
        deliveries.append((delivery, packet_id))
        page_bytes += size
        if page_bytes >= PAGE_BYTES:
            break
    return deliveries


def snapshot(file: sqlite3.Connection) -> tuple[Snapshot, int, set[int]]:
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
            Message(topic, payload, qos, bool(retain), 0, read_stored_properties(properties)), due_at
        )
        for owner, client_id, topic, payload, qos, retain, properties, due_at in file.execute(
            "SELECT * FROM mqtt_wills"
        )
    }
    (last_message_id,) = file.execute("SELECT coalesce(max(id), 0) FROM mqtt_messages").fetchone()
    last_id = max([0, *sessions, *logs, *backlogs])
    loaded = Snapshot(list(sessions.values()), retained, wills, last_id, last_sequence)
    return loaded, last_message_id, backlogs - logs - sessions.keys()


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


def _message(columns: list[Any], **more: Any) -> Message:
    topic, payload, qos, retain, client_id, properties, expires_at = columns
    more |= {"properties": read_stored_properties(properties), "expires_at": expires_at}
    return Message(topic, payload, qos, bool(retain), client_id=client_id, **more)
