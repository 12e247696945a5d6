"""Signing a browser in and out. Its cookie holds a session, which can end while its token goes on."""

import asyncio
import re
import secrets
import time
from contextlib import suppress

from gateway.access import LINK_SECONDS, MAX_SESSIONS, Credential, Grant, Role, Tokens, new_token
from gateway.access.allowances import Allowance
from gateway.errors import NotFound, TooManyRequests
from gateway.storage import StorageError

SIGN_IN_SECONDS = 10  # between a token's sign-ins, past the first `MAX_SESSIONS`: each is a write


class Sessions:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._sign_ins = Allowance(MAX_SESSIONS, SIGN_IN_SECONDS)

    async def start(self, token: Credential, *, may_be_temporary: bool = True) -> str:
        """Gives the secret for the cookie."""
        if self._sign_ins.is_spent(token.key):
            raise TooManyRequests(f"This token has signed in too often: wait {SIGN_IN_SECONDS} seconds")
        self._sign_ins.spend(token.key)
        if not self._tokens.is_temporary(token):
            try:
                return await asyncio.to_thread(self._tokens.create_session, token)
            except StorageError:  # the dashboard is where an owner learns that the disk is full
                if not may_be_temporary:
                    raise
        return self._tokens.create_temporary_session(token)

    async def end(self, cookie: Credential) -> None:
        """A token that a link made was never shown to anyone, so it ends with its browser's session."""
        if _was_made_by_link(cookie.grant):
            with suppress(NotFound):
                await asyncio.to_thread(self._tokens.revoke, cookie.grant.name)
        elif cookie.is_session:
            await asyncio.to_thread(self._tokens.end_session, cookie)


class SignInLinks:
    """Links that sign one browser in as an admin, in place of a default password. Each works once."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._code: str | None = None
        self._expires = 0.0

    def issue(self) -> str:
        """For a gateway that no admin has signed in to. It lives only in memory."""
        self._code, self._expires = new_token(), time.monotonic() + LINK_SECONDS
        return self._code

    async def redeem(self, code: str) -> str | None:
        """A new admin token for the browser that opened this link, or that of `gateway token link`."""
        if self._is_issued(code):
            self._code = None
        elif not (self._tokens.is_link(code) and await asyncio.to_thread(self._tokens.use_link, code)):
            return None
        return await asyncio.to_thread(
            self._tokens.create, Grant(f"browser-{secrets.token_hex(3)}", Role.ADMIN)
        )

    def _is_issued(self, code: str) -> bool:
        if not self._code or time.monotonic() > self._expires:
            return False
        return secrets.compare_digest(code.encode(errors="replace"), self._code.encode())


def _was_made_by_link(grant: Grant) -> bool:
    return bool(re.fullmatch(r"browser-[0-9a-f]{6}", grant.name)) and grant == Grant(grant.name, Role.ADMIN)
