"""The agent that every sensor talks to. Each of its base classes is one part, built on the Recorder."""

from gateway.agents import Connection, ConnectionContext, rpc
from gateway.hub.alerts import AlertMethods
from gateway.hub.broker_status import BrokerStatus, broker_status
from gateway.hub.history.methods import HistoryMethods
from gateway.hub.messages import MessageIntake
from gateway.hub.sensor_methods import SensorMethods
from gateway.hub.transfer import TransferMethods


class SensorHub(AlertMethods, TransferMethods, HistoryMethods, SensorMethods, MessageIntake):
    """Stores the readings in MQTT messages and calls, and keeps the latest of each in its state."""

    def should_connection_be_readonly(self, connection: Connection, ctx: ConnectionContext) -> bool:
        return ctx.query.get("type") == "sensor"

    def should_send_protocol_messages(self, connection: Connection, ctx: ConnectionContext) -> bool:
        is_quiet = ctx.query.get("type") == "sensor" or ctx.query.get("protocol") == "false"
        return not is_quiet and not connection.is_mqtt

    @rpc(access="read")
    def get_broker_status(self) -> BrokerStatus:
        """The MQTT sessions, and how many messages were dropped for which reason since the start."""
        return broker_status(self.broker)
