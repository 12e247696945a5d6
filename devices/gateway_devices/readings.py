"""What a device measures, before any wire format."""

from typing import NamedTuple


class Reading(NamedTuple):
    metric: str
    value: bool | float | str
    unit: str | None = None

    def as_report(self, sensor_id: str, time: float) -> dict[str, object]:
        """As an item for `reportReadings`. `time` is in Unix seconds."""
        return {"sensorId": sensor_id, "ts": int(time * 1000), **self._asdict()}
