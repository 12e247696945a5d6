"""The network side: WebSocket, TCP and HTTP. It finds out who is calling, and hands them to an agent."""

from gateway.server.app import make_app
from gateway.server.core import Gateway, open_gateway
from gateway.server.listeners import Addresses, listening

__all__ = ["Addresses", "Gateway", "listening", "make_app", "open_gateway"]
