"""Which series a download or a watcher asks for."""

from typing import NamedTuple

from gateway.mqtt.topics import covers


class Selection(NamedTuple):
    sensor: str | None = None  # an id, or a pattern with MQTT's + and #
    metric: str | None = None

    def includes(self, sensor_id: str, metric: str) -> bool:
        return self.metric in (None, metric) and (
            self.sensor is None or self.sensor == sensor_id or covers(self.sensor, sensor_id)
        )
