"""Who is this, and what may it do."""

from gateway.access.grants import ANONYMOUS, DEFAULT_HUB, HUB_AGENT, Access, Address, Grant, Role
from gateway.access.tokens import TokenInfo, Tokens, new_token

__all__ = [
    "ANONYMOUS",
    "DEFAULT_HUB",
    "HUB_AGENT",
    "Access",
    "Address",
    "Grant",
    "Role",
    "TokenInfo",
    "Tokens",
    "new_token",
]
