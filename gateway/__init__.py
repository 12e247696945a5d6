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
from gateway.hub import SensorHub

__all__ = [
    "Agent",
    "Connection",
    "ConnectionContext",
    "Message",
    "Retry",
    "Schedule",
    "SensorHub",
    "Stream",
    "get_current_agent",
    "rpc",
]
