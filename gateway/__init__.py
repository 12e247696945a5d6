"""SensorHub Gateway. These names are what an agent's author needs."""

from gateway.agents import (
    Agent,
    Connection,
    ConnectionContext,
    Message,
    Retry,
    Schedule,
    Stream,
    get_current_agent,
    rpc,
)
from gateway.errors import BadRequest, Forbidden, GatewayError, NotFound, OverLimit, Unauthorized, Unavailable
from gateway.hub import SensorHub

__all__ = [
    "Agent",
    "BadRequest",
    "Connection",
    "ConnectionContext",
    "Forbidden",
    "GatewayError",
    "Message",
    "NotFound",
    "OverLimit",
    "Retry",
    "Schedule",
    "SensorHub",
    "Stream",
    "Unauthorized",
    "Unavailable",
    "get_current_agent",
    "rpc",
]
