"""Who a client is, and what it may do.

grants                   roles, and every question of what one may do
tokens, expiry           credentials and sessions, and when they end
passwords, allowances    checking imported passwords, and limiting guesses
password_formats         other brokers' password files and hashes
"""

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
