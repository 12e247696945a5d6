"""Tokens, for admins who are not at the gateway's command line. Nobody can reach past their own token."""

import asyncio
from typing import Literal

from gateway.access import Grant, Role, TokenInfo, parse_expiry
from gateway.agents import Agent, get_current_agent, rpc
from gateway.errors import Forbidden, NotFound


class TokenMethods(Agent):
    @rpc
    def list_tokens(self) -> list[TokenInfo]:
        """The tokens that reach this hub. An admin who is confined to it sees only those that are too."""
        hubs = (str(self.address),) if _is_confined() else (str(self.address), None)
        return [token for token in self.tokens.describe_all() if token.hub in hubs]

    @rpc
    async def create_token(
        self,
        name: str,
        role: Literal["admin", "viewer", "device"],
        topics: tuple[str, ...] = (),
        all_hubs: bool = False,
        expires: str = "never",
    ) -> dict[str, str]:
        """Make a token for this hub. It is stored hashed, so this is the only time that it is shown.

        `expires` is a span such as 30d, a date such as 2031-06-30, or never.
        """
        if all_hubs and (_is_confined() or role == "device"):
            raise Forbidden("Only an admin of all hubs can make a token for all hubs, and not for a device")
        grant = Grant.checked(name, Role(role), None if all_hubs else str(self.address), topics)
        token = await asyncio.to_thread(self.tokens.create, grant, expires_at=parse_expiry(expires))
        return {"name": name, "token": token}

    @rpc
    async def set_token_expiry(self, name: str, expires: str) -> None:
        """Change when a token ends. One that has expired works again."""
        self._check_is_listed(name)
        await asyncio.to_thread(self.tokens.set_expiry, name, parse_expiry(expires))

    @rpc
    async def revoke_token(self, name: str) -> None:
        """End a token, and the connections that use it."""
        self._check_is_listed(name)
        await asyncio.to_thread(self.tokens.revoke, name)

    def _check_is_listed(self, name: str) -> None:
        if name not in (token.name for token in self.list_tokens()):
            raise NotFound(f"This hub has no token named {name!r}")


def _is_confined() -> bool:
    grant = get_current_agent().grant
    return grant is not None and grant.hub is not None
