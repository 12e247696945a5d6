"""Who is this, and what may it do."""

from gateway.access.grants import ANONYMOUS, DEFAULT_HUB, HUB_AGENT, Access, Address, Grant, Role
from gateway.access.tokens import Tokens, new_token

__all__ = [
    "ANONYMOUS",
    "DEFAULT_HUB",
    "HUB_AGENT",
    "Access",
    "Address",
    "Grant",
    "Role",
    "Tokens",
    "new_token",
]
