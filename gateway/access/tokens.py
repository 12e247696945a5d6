"""Tokens, kept hashed in a file of their own that the command line and a running server share."""

import hashlib
import secrets
import sqlite3
import string
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from gateway.access.grants import Grant, Role
from gateway.errors import BadRequest, NotFound, OverLimit
from gateway.storage import DataFolder, StorageError, open_file
from gateway.times import now_ms

# Some firmware has room for no more. Letters and digits are safe in a URL, a shell and a double click.
TOKEN_LENGTH = 32
MAX_TOKENS = 100_000
_ALPHABET = string.ascii_letters + string.digits

_SCHEMA = """
CREATE TABLE IF NOT EXISTS tokens (
    name TEXT PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    grant TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    last_used INTEGER,
    signed_in INTEGER NOT NULL DEFAULT 0
)
"""
_DESCRIBE = "SELECT hash, grant, created_at, last_used FROM tokens ORDER BY name"
_decode_grant = msgspec.json.Decoder(Grant).decode


class TokenInfo(msgspec.Struct, rename="camel"):
    """Times are Unix milliseconds."""

    name: str
    role: Role
    hub: str | None
    topics: tuple[str, ...]
    created_at: int
    last_used: int | None


def new_token() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(TOKEN_LENGTH))


def _hash(token: str) -> bytes:
    # 190 random bits cannot be guessed, so a slow hash would only slow down connecting.
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Tokens:
    """Looking up is quick. Changes wait for the disk, so a server makes them from a thread."""

    def __init__(self, folder: DataFolder) -> None:
        folder.create()
        self._writer = open_file(folder.access_file, _SCHEMA)
        self._reader = open_file(folder.access_file, _SCHEMA)
        self._writing = threading.Lock()
        self._temporary: dict[bytes, Grant] = {}
        self._used: dict[bytes, int] = {}
        self._unsaved: set[bytes] = set()

    def close(self) -> None:
        with suppress(StorageError):
            self.save_uses()
        self._reader.close()
        self._writer.close()

    def find(self, token: str) -> Grant | None:
        digest = _hash(token)
        row = self._reader.execute("SELECT grant FROM tokens WHERE hash = ?", (digest,)).fetchone()
        return _decode_grant(row[0]) if row else self._temporary.get(digest)

    def find_by_name(self, name: str) -> Grant | None:
        if row := self._reader.execute("SELECT grant FROM tokens WHERE name = ?", (name,)).fetchone():
            return _decode_grant(row[0])
        return next((grant for grant in reversed(self._temporary.values()) if grant.name == name), None)

    def describe_all(self) -> list[TokenInfo]:
        described = []
        for digest, json, created_at, stored_use in self._reader.execute(_DESCRIBE):
            grant, last_used = _decode_grant(json), self._used.get(digest, stored_use)
            hub = str(grant.hub) if grant.hub else None
            described.append(TokenInfo(grant.name, grant.role, hub, grant.topics, created_at, last_used))
        return described

    def note_use(self, token: str, *, is_news: bool = True) -> None:
        """A connection that merely stays open is no news, and so causes no write."""
        self._used[digest := _hash(token)] = now_ms()
        if is_news:
            self._unsaved.add(digest)

    def save_uses(self) -> None:
        unsaved, self._unsaved = self._unsaved, set()
        uses = [(self._used[digest], digest) for digest in list(unsaved) if digest not in self._temporary]
        if uses:
            with self._changing() as file, file:
                file.execute("BEGIN")
                file.executemany("UPDATE tokens SET last_used = ? WHERE hash = ?", uses)

    @property
    def version(self) -> int:
        """A number that changes whenever any process changes the tokens."""
        return int(self._reader.execute("PRAGMA data_version").fetchone()[0])

    @property
    def admin_has_signed_in(self) -> bool:
        rows = self._reader.execute("SELECT grant FROM tokens WHERE signed_in").fetchall()
        return any(grant.may_call("admin") and not grant.hub for grant in (_decode_grant(r[0]) for r in rows))

    def create(self, grant: Grant, *, replace: bool = False) -> str:
        token = new_token()
        row = (grant.name, _hash(token), msgspec.json.encode(grant).decode(), now_ms())
        verb = "REPLACE" if replace else "INSERT"
        with self._changing() as file:
            if (
                file.execute("SELECT count(*) FROM tokens WHERE name != ?", (grant.name,)).fetchone()[0]
                >= MAX_TOKENS
            ):
                raise OverLimit(f"there are {MAX_TOKENS} tokens: revoke some first")
            try:
                file.execute(f"{verb} INTO tokens (name, hash, grant, created_at) VALUES (?, ?, ?, ?)", row)
            except sqlite3.IntegrityError:
                raise BadRequest(
                    f"a token named {grant.name!r} exists: choose another name, or use create --replace"
                ) from None
        return token

    def create_temporary(self, grant: Grant) -> str:
        """A token that ends with this process."""
        token = new_token()
        self._temporary[_hash(token)] = grant
        return token

    def revoke(self, name: str) -> None:
        with self._changing() as file:
            if not file.execute("DELETE FROM tokens WHERE name = ?", (name,)).rowcount:
                raise NotFound(f"no token is named {name!r}: see `gateway token list`")

    def note_sign_in(self, token: str) -> None:
        with self._changing() as file:
            file.execute("UPDATE tokens SET signed_in = 1 WHERE hash = ? AND NOT signed_in", (_hash(token),))

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._writing:
            try:
                yield self._writer
            except sqlite3.OperationalError as error:
                raise StorageError(f"cannot store the token: {error}") from error
