"""The agent that every sensor talks to."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

from gateway.agents import Agent, Connection, ConnectionContext, Message, get_current_agent, rpc
from gateway.errors import Forbidden, OverLimit
from gateway.hub import clocks, store
from gateway.hub.broker_status import BrokerStatus, broker_status
from gateway.hub.clocks import DeviceClocks
from gateway.hub.decoders.generic import GenericTopic
from gateway.hub.decoders.results import Availability, Result, Unreadable
from gateway.hub.readings import Reading, now_ms
from gateway.hub.reports import Name, Report, ReportedValue, Time, Unit
from gateway.hub.sensors import Sensors
from gateway.hub.store import ReadingStore
from gateway.logs import Throttle

_generic_topic = lru_cache(maxsize=32_768)(GenericTopic)


class SensorHub(Agent):
    """Stores the readings in MQTT messages and calls, and keeps the latest of each in its state."""

    initial_state: ClassVar[Any] = {}
    schema = f"{store.SCHEMA}; {clocks.SCHEMA}"

    def on_start(self) -> None:
        self._store = ReadingStore(self.database, self.limits.series)
        self._sensors = Sensors(self._store.load_newest())
        self._clocks = DeviceClocks(self.database)
        self._throttle = Throttle()

    def should_connection_be_readonly(self, connection: Connection, ctx: ConnectionContext) -> bool:
        return ctx.query.get("type") == "sensor"

    def should_send_protocol_messages(self, connection: Connection, ctx: ConnectionContext) -> bool:
        return not (
            connection.is_mqtt or ctx.query.get("type") == "sensor" or ctx.query.get("protocol") == "false"
        )

    def live_state(self) -> dict[str, Any]:
        return {"sensors": self._sensors.by_id, "alerts": {}}

    def on_publish(self, message: Message) -> None:
        if message.replayed:
            return
        try:
            results = _generic_topic(message.topic).decode(message.payload)
        except Unreadable as error:
            if self._throttle.allows(message.topic):
                self.log.warning("message_unreadable", topic=message.topic, reason=str(error))
        else:
            if results:
                self._apply(results)

    @rpc(access="report")
    def report_reading(
        self,
        sensor_id: Name,
        value: ReportedValue,
        metric: Name = "value",
        ts: Time | None = None,
        unit: Unit | None = None,
    ) -> dict[str, int]:
        """Store one reading. `ts` is in Unix milliseconds, and defaults to now."""
        return self.report_readings([Report(sensor_id, value, metric, ts, unit)])

    @rpc(access="report")
    def report_readings(self, readings: list[Report]) -> dict[str, int]:
        """Store many readings: all of them, or none."""
        if grant := get_current_agent().grant:
            for report in readings:
                if not grant.covers(report.sensor_id):
                    raise Forbidden(f"This token may not report for {report.sensor_id!r}")
        now = now_ms()
        self._record([report.to_reading(now) for report in readings], now)
        return {"accepted": len(readings)}

    @rpc(access="read")
    def list_sensors(self) -> list[dict[str, Any]]:
        """Every sensor, with its presence and the latest value of each metric."""
        return [
            {"sensorId": sensor_id, **sensor} for sensor_id, sensor in sorted(self._sensors.by_id.items())
        ]

    @rpc(access="read")
    def get_broker_status(self) -> BrokerStatus:
        """The MQTT sessions, and how many messages were dropped for which reason since the start."""
        return broker_status(self.broker)

    def _apply(self, results: list[Result]) -> None:
        now = now_ms()
        readings: list[Reading] = []
        clocks_off: dict[str, bool] = {}
        for result in results:
            if isinstance(result, Availability):
                self._sensors.set_presence(result.sensor_id, result.online)
                continue
            if result.time is not None:
                ts, clocks_off[result.sensor_id] = self._clocks.read(result.sensor_id, result.time, now)
                for reading in result.readings:
                    reading.ts = ts
            readings += result.readings
        self._record(readings, now)
        for sensor_id, is_off in clocks_off.items():
            self._sensors.set_clock_off(sensor_id, is_off)

    def _record(self, readings: Sequence[Reading], now: int) -> None:
        """The one way in, for calls and MQTT messages alike."""
        if len(readings) > self.limits.readings_per_message:
            raise OverLimit(f"A message holds at most {self.limits.readings_per_message} readings")
        self._store.add(readings, now)
        self._sensors.update(readings, now)
        self.live_state_changed()
