"""Fixtures and clients for testing agents: `pytest_plugins = ["gateway.testing"]`.

See docs/guides/testing.md.
PYTEST_DONT_REWRITE spares a warning to a test that imports this module before naming it as a plugin.
"""

from gateway.testing.clients import MqttClient, WebClient
from gateway.testing.clock import FakeTime
from gateway.testing.in_process import InProcessGateway, StartGateway
from gateway.testing.process import GatewayProcess, Serve, run_gateway
from gateway.testing.waiting import eventually, wait_until

pytest_plugins = ["gateway.testing.fixtures"]

__all__ = [
    "FakeTime",
    "GatewayProcess",
    "InProcessGateway",
    "MqttClient",
    "Serve",
    "StartGateway",
    "WebClient",
    "eventually",
    "run_gateway",
    "wait_until",
]
