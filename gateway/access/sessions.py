"""Signing a browser in and out. Its cookie holds a session, which can end while its token goes on.

Sessions and the sign-in link are rows in the file of tokens, so that whatever copies tokens copies them.
"""

import asyncio
import re
import secrets
import time
from contextlib import suppress

from gateway.access.allowances import Allowance
from gateway.access.grants import Grant, Role
from gateway.access.tokens import Credential, Tokens, key_of, new_token, session_name
from gateway.errors import NotFound, TooManyRequests
from gateway.storage import StorageError
from gateway.times import now_ms

MAX_SESSIONS = 100  # of one token. Past it, a new one replaces the one unused the longest.
SIGN_IN_SECONDS = 10  # between a token's sign-ins, past the first `MAX_SESSIONS`: each is a write
LINK_SECONDS = 15 * 60

_IS_LINK = "name GLOB '$link/*' AND key = ? AND expires_at > ? AND NOT expired"
_PUT_SECRET = "REPLACE INTO tokens (name, key, grant, created_at, expires_at) VALUES (?, ?, '', ?, ?)"


class Sessions:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._sign_ins = Allowance(MAX_SESSIONS, SIGN_IN_SECONDS)

    async def start(self, token: Credential, *, may_be_temporary: bool = True) -> str:
        """Gives the secret for the cookie."""
        if self._sign_ins.is_spent(token.key):
            raise TooManyRequests(f"This token has signed in too often: wait {SIGN_IN_SECONDS} seconds")
        self._sign_ins.spend(token.key)
        secret = new_token()
        if not self._tokens.is_temporary(token):
            try:
                await asyncio.to_thread(self._store, key_of(secret), token)
                return secret
            except StorageError:  # the dashboard is where an owner learns that the disk is full
                if not may_be_temporary:
                    raise
        self._keep_in_memory(key_of(secret), token)
        return secret

    async def end(self, cookie: Credential) -> None:
        """A token that a link made was never shown to anyone, so it ends with its browser's session."""
        if _was_made_by_link(cookie.grant):
            with suppress(NotFound):
                await asyncio.to_thread(self._tokens.revoke, cookie.grant.name)
        elif cookie.is_session and not self._tokens.end_temporary(cookie.key):
            await asyncio.to_thread(self._tokens.write, "DELETE FROM tokens WHERE key = ?", cookie.key)

    def _store(self, key: bytes, token: Credential) -> None:
        query = "SELECT name, key, coalesce(last_used, created_at) FROM tokens WHERE name GLOB ?"
        with self._tokens.transaction() as file:
            rows = file.execute(query, [session_name(token.key, "*")])
            used = {name: self._tokens.last_used.get(other, stored_use) for name, other, stored_use in rows}
            # The numbers are used again, because a cluster never forgets a name.
            names = (session_name(token.key, number) for number in range(MAX_SESSIONS))
            name = min(names, key=lambda name: used.get(name, -1))
            file.execute(_PUT_SECRET, (name, key, now_ms(), None))
            if token.grant.may_manage_gateway:
                file.execute("UPDATE tokens SET signed_in = 1 WHERE key = ? AND NOT signed_in", [token.key])

    def _keep_in_memory(self, key: bytes, token: Credential) -> None:
        tokens = self._tokens
        others = [other.key for other in tokens.temporary.values() if other.session_of == token.key]
        if len(others) >= MAX_SESSIONS:
            tokens.end_temporary(min(others, key=lambda other: tokens.last_used.get(other, 0)))
        tokens.add_temporary(token._replace(key=key, session_of=token.key))


class SignInLinks:
    """Links that sign one browser in as an admin, in place of a default password. Each works once."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._key: bytes | None = None  # of the link in memory
        self._expires = 0.0

    def issue(self) -> str:
        """The code for a gateway that no admin has signed in to. It lives only in memory."""
        code = new_token()
        self._key, self._expires = key_of(code), time.monotonic() + LINK_SECONDS
        return code

    def issue_stored(self) -> str:
        """The code for `gateway token link`, which replaces any earlier one."""
        code, name = new_token(), f"$link/{secrets.token_hex(8)}"  # no clash when a folder joins a cluster
        with self._tokens.transaction() as file:
            file.execute("DELETE FROM tokens WHERE name GLOB '$link/*'")
            file.execute(_PUT_SECRET, (name, key_of(code), now_ms(), now_ms() + LINK_SECONDS * 1000))
        return code

    async def redeem(self, code: str) -> str | None:
        """A new admin token, if this is the code of a link."""
        key = key_of(code)
        if key == self._key and time.monotonic() <= self._expires:
            self._key = None
        elif not await self._use_stored(key):
            return None
        grant = Grant(f"browser-{secrets.token_hex(3)}", Role.ADMIN)
        return await asyncio.to_thread(self._tokens.create, grant)

    async def _use_stored(self, key: bytes) -> bool:
        rows, values = f"FROM tokens WHERE {_IS_LINK}", (key, now_ms())
        if not self._tokens.read(f"SELECT 1 {rows}", values):  # anyone may try, so that must cost no write
            return False
        return await asyncio.to_thread(self._tokens.write, f"DELETE {rows}", *values)


def _was_made_by_link(grant: Grant) -> bool:
    return bool(re.fullmatch(r"browser-[0-9a-f]{6}", grant.name)) and grant == Grant(grant.name, Role.ADMIN)
