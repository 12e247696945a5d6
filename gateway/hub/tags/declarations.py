"""Sensors that the owner names before they first report."""

from gateway.agents import Agent, Feature, rpc
from gateway.errors import OverLimit
from gateway.hub.sensors import Sensors
from gateway.hub.sensors.feature import Label, Silence
from gateway.hub.series.reports import Name
from gateway.hub.series.tags import Tags
from gateway.hub.tags.feature import SensorTags, trimmed


class Declarations(Feature):
    def __init__(self, agent: Agent, sensors: Sensors, tags: SensorTags) -> None:
        self._limit = agent.limits.series
        self._sensors = sensors
        self._tags = tags

    @rpc(tool=True)
    def declare_sensor(
        self,
        sensor_id: Name,
        label: Label | None = None,
        tags: Tags | None = None,
        silent_after: Silence | None = None,
    ) -> None:
        """List a sensor before its first reading, so that it is missed if it never reports.

        It is offline after `silentAfter` seconds with no reading, or else an hour, and "silent" rules
        cover it. If the sensor exists, this only sets what is given.
        """
        own, known = tags and trimmed(tags), self._sensors.catalog.sensors
        if sensor_id not in known and len(known) >= self._limit:
            raise OverLimit(f"The hub has reached its limit of {self._limit} sensors")
        sensor = self._sensors.declare(sensor_id)
        if label is not None:
            self._sensors.set_label(sensor_id, label)
        if own is not None:
            self._tags.set_own(sensor, own)
        if silent_after is not None:
            self._sensors.set_silent_after(sensor_id, silent_after)
