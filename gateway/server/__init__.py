"""The network side: WebSocket, TCP and HTTP. It finds out who is calling, and hands them to an agent.

process, local   the gateway as a process, and how a command reaches its data folder
listeners, app   the ports, and the table of addresses
endpoints/       one file for each protocol
monitoring/      health and figures
core, cluster    what the endpoints share, and what they need of a cluster
garbage          short garbage collections
login/           who a client is
net/             connections
"""

from gateway.server.app import make_app
from gateway.server.core import Gateway, open_gateway
from gateway.server.listeners import Addresses, listening

__all__ = ["Addresses", "Gateway", "listening", "make_app", "open_gateway"]
