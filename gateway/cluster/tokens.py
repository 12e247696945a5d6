"""Tokens in a bucket, with a copy in each node's own file, so that a login asks nobody."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from gateway.access import Tokens
from gateway.cluster.bucket import Bucket
from gateway.cluster.connection import Conflict, Unreachable
from gateway.cluster.founding import TOKENS
from gateway.cluster.jetstream import JetStream
from gateway.cluster.leases import Leases
from gateway.errors import Unavailable
from gateway.storage import DataFolder

REFRESH_SUBJECT = "gateway.refresh"

# All but `last_used`, which changes too often to share.
_SHARED = "name, key, grant, password_hash, expires_at, expired, created_at, signed_in"
_NOTE_CHANGES = f"""
CREATE TEMP TABLE changed (name TEXT);
CREATE TEMP TRIGGER added AFTER INSERT ON tokens BEGIN INSERT INTO changed VALUES (new.name); END;
CREATE TEMP TRIGGER altered AFTER UPDATE OF {_SHARED} ON tokens
    BEGIN INSERT INTO changed VALUES (new.name); END;
CREATE TEMP TRIGGER removed AFTER DELETE ON tokens BEGIN INSERT INTO changed VALUES (old.name); END;
"""
_COPY = f"""
    REPLACE INTO tokens ({_SHARED}, last_used)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, (SELECT last_used FROM tokens WHERE key = ?2))
"""


class SharedTokens(Tokens):
    """Any change that `Tokens` makes goes to the bucket before it is committed here."""

    def __init__(self, folder: DataFolder, nats: JetStream, leases: Leases) -> None:
        super().__init__(folder)
        self._writer.executescript(_NOTE_CHANGES)
        self._nats = nats
        self._leases = leases
        self._news: dict[str, bytes] = {}
        self._bucket = Bucket(nats, TOKENS, self._news.__setitem__)
        self._is_whole = False  # whether the file has ever been made to match the bucket

    def refresh(self) -> None:
        """Gives up if a long change is under way, so that the caller can renew its lease."""
        if self._writing.acquire(timeout=0.2):
            try:
                self._catch_up()
            finally:
                self._writing.release()

    def start_over(self) -> None:
        with self._writing:
            self._bucket.start_over()
            self._is_whole = False

    def clashes(self) -> list[str]:
        """Before the first `refresh`: the names of this file's tokens that the cluster has for others."""
        self._bucket.refresh()
        return [name for name, row in self._rows("1").items() if self._news.get(name, b"") not in (b"", row)]

    def move_in(self) -> None:
        for name, row in self._rows("1").items():
            if not self._news.get(name):
                self._put(name, row)

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._writing:
            self._catch_up()
            with self._transaction() as file:
                yield file
                names = [name for (name,) in file.execute("SELECT DISTINCT name FROM changed")]
                rows = self._rows("name IN changed")
                for name in names:
                    self._put(name, rows.get(name, b""))
                file.execute("DELETE FROM changed")
        if names:
            with suppress(Unreachable):  # the change is made, and its caller must learn of it
                self._leases.refresh()
            tell_nodes(self._nats, self._leases)

    def _put(self, name: str, row: bytes) -> None:
        try:
            self._bucket.put(name, row, replacing=self._bucket.revision(name))
        except Conflict:
            raise Unavailable(f"the token {name!r} has just been changed elsewhere: try again") from None

    def _rows(self, condition: str) -> dict[str, bytes]:
        rows = self._writer.execute(f"SELECT {_SHARED} FROM tokens WHERE {condition}")
        return {row[0]: msgspec.msgpack.encode(row) for row in rows}

    def _catch_up(self) -> None:
        self._bucket.refresh()
        if self._is_whole and not self._news:
            return
        with self._transaction() as file:
            gone = [] if self._is_whole else [n for (n,) in file.execute("SELECT name FROM tokens")]
            for name in {*gone, *self._news}:
                if packed := self._news.get(name):
                    row: list[Any] = msgspec.msgpack.decode(packed)
                    file.execute(_COPY, row)
                else:
                    file.execute("DELETE FROM tokens WHERE name = ?", (name,))
            file.execute("DELETE FROM changed")
        self._news.clear()
        self._is_whole = True


def tell_nodes(nats: JetStream, leases: Leases) -> None:
    """Have every node catch up now, so that a change works at once. Any that misses it does so soon."""
    nats.ask([f"{REFRESH_SUBJECT}.{node.id}" for node in leases.nodes], seconds=1)
