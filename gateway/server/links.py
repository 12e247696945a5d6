"""The sign-in link of a gateway that no admin has signed in to yet. There is no default password."""

import asyncio
import secrets
import time

from gateway.access import Grant, Role, Tokens, new_token

LINK_SECONDS = 15 * 60


class SignInLinks:
    """The code in the link is no token: it opens nothing but one sign-in, and lives only in memory."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._code: str | None = None
        self._expires = 0.0

    def issue(self) -> str:
        self._code, self._expires = new_token(), time.monotonic() + LINK_SECONDS
        return self._code

    async def redeem(self, code: str) -> str | None:
        """A new admin token for the browser that opened the link."""
        if not self._code or time.monotonic() > self._expires:
            return None
        if not secrets.compare_digest(code.encode(errors="replace"), self._code.encode()):
            return None
        self._code = None
        return await asyncio.to_thread(
            self._tokens.create, Grant(f"browser-{secrets.token_hex(3)}", Role.ADMIN)
        )
