"""SensorHub Gateway. These names are what an agent's author needs."""

from gateway.agents import (
    Agent,
    Connection,
    ConnectionContext,
    Feature,
    Message,
    Retry,
    Schedule,
    Stream,
    get_current_agent,
    rpc,
)
from gateway.errors import BadRequest, Forbidden, GatewayError, NotFound, OverLimit, Unauthorized, Unavailable
from gateway.hub import LatestReading, SensorHub
from gateway.storage import Migrations

__all__ = [
    "Agent",
    "BadRequest",
    "Connection",
    "ConnectionContext",
    "Feature",
    "Forbidden",
    "GatewayError",
    "LatestReading",
    "Message",
    "Migrations",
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
