"""Signing a browser in and out. Its cookie holds a session, which can end while its token goes on."""

import asyncio
from contextlib import suppress

from gateway.access import MAX_SESSIONS, Credential, Tokens
from gateway.access.allowances import Allowance
from gateway.errors import NotFound
from gateway.server.in_flight import TooManyRequests
from gateway.server.login.links import was_made_by_link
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
        if was_made_by_link(cookie.grant):
            with suppress(NotFound):
                await asyncio.to_thread(self._tokens.revoke, cookie.grant.name)
        elif cookie.is_session:
            await asyncio.to_thread(self._tokens.end_session, cookie)
