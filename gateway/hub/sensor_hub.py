"""The agent that every sensor talks to. Each of its base classes is one part, most built on the Recorder."""

from typing import ClassVar

from gateway.agents import Connection, ConnectionContext
from gateway.hub.alerts import AlertMethods
from gateway.hub.diagnostics import DiagnosticMethods
from gateway.hub.history.methods import HistoryMethods
from gateway.hub.history.salvaging import SALVAGING
from gateway.hub.mcp_methods import McpMethods
from gateway.hub.sensor_methods import SensorMethods
from gateway.hub.series_methods import SeriesMethods
from gateway.hub.token_methods import TokenMethods
from gateway.hub.topic_methods import TopicMethods
from gateway.hub.transfer import TransferMethods
from gateway.storage import Schema


class SensorHub(
    McpMethods,
    AlertMethods,
    TransferMethods,
    HistoryMethods,
    SensorMethods,
    SeriesMethods,
    TopicMethods,
    DiagnosticMethods,
    TokenMethods,
):
    """Stores the readings in MQTT messages and calls, and keeps the latest of each in its state."""

    schema: ClassVar[Schema] = SALVAGING

    def should_connection_be_readonly(self, connection: Connection, ctx: ConnectionContext) -> bool:
        return ctx.query.get("type") == "sensor"

    def should_send_protocol_messages(self, connection: Connection, ctx: ConnectionContext) -> bool:
        is_quiet = ctx.query.get("type") == "sensor" or ctx.query.get("protocol") == "false"
        return not is_quiet and not connection.is_mqtt
