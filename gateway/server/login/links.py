"""Links that sign one browser in as an admin."""

import asyncio
import re
import secrets
import time

from gateway.access import LINK_SECONDS, Grant, Role, Tokens, new_token


class SignInLinks:
    """There is no default password. The code in a link is no token: it opens nothing but one sign-in."""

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


def was_made_by_link(grant: Grant) -> bool:
    return bool(re.fullmatch(r"browser-[0-9a-f]{6}", grant.name)) and grant == Grant(grant.name, Role.ADMIN)
