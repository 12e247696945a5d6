"""Who is this, and what may it do."""

from gateway.access.expiry import parse_expiry
from gateway.access.grants import ANONYMOUS, DEFAULT_HUB, HUB_AGENT, Access, Address, Grant, Role
from gateway.access.tokens import (
    LINK_SECONDS,
    MAX_SESSIONS,
    TOKEN_LENGTH,
    Credential,
    TokenInfo,
    Tokens,
    new_token,
)

__all__ = [
    "ANONYMOUS",
    "DEFAULT_HUB",
    "HUB_AGENT",
    "LINK_SECONDS",
    "MAX_SESSIONS",
    "TOKEN_LENGTH",
    "Access",
    "Address",
    "Credential",
    "Grant",
    "Role",
    "TokenInfo",
    "Tokens",
    "new_token",
    "parse_expiry",
]
