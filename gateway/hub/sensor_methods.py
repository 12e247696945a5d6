"""Listing sensors, and what a user can say about one."""

from typing import Annotated, Any

from msgspec import Meta

from gateway.agents import rpc
from gateway.hub.readings import standard_unit
from gateway.hub.recorder import Recorder
from gateway.hub.reports import Unit
from gateway.times import now_ms

_LATEST_UNIT = "SELECT unit FROM readings WHERE sensor_id = ? AND metric = ? AND ts = ?"


class SensorMethods(Recorder):
    @rpc(access="read")
    def list_sensors(self) -> list[dict[str, Any]]:
        """Every sensor, with its presence and the latest value of each metric."""
        return [
            {"sensorId": sensor_id, **sensor} for sensor_id, sensor in sorted(self._sensors.by_id.items())
        ]

    @rpc
    def set_label(self, sensor_id: str, label: Annotated[str, Meta(max_length=200)] | None) -> None:
        """Give a sensor a name for people. Null takes it away."""
        silent_after = self._sensors.get(sensor_id).get("silentAfter")
        self._sensors.describe(sensor_id, label and label.strip(), silent_after)

    @rpc
    def set_silent_after(self, sensor_id: str, seconds: Annotated[float, Meta(ge=1, le=1e9)] | None) -> None:
        """Say after how long a silence a sensor is offline. Null lets the hub judge."""
        self._sensors.describe(sensor_id, self._sensors.get(sensor_id).get("label"), seconds)
        self._sensors.check_silence(now_ms())

    @rpc
    def set_unit(self, sensor_id: str, metric: str, unit: Unit | None) -> None:
        """Show all of a metric's numbers with this unit, unconverted. Null goes back to the device's own."""
        self._store.set_user_unit(sensor_id, metric, unit and standard_unit(unit))
        if sensor_id in self._sensors.by_id and (
            latest := self._sensors.get(sensor_id)["metrics"].get(metric)
        ):
            for row in self.sql(_LATEST_UNIT, sensor_id, metric, latest["ts"]):
                latest["unit"] = row["unit"]
            self.live_state_changed("sensors", sensor_id)

    @rpc
    def delete_sensor(self, sensor_id: str) -> None:
        """Delete a sensor and all its history, for good. It returns if it reports again."""
        self._store.delete_sensor(sensor_id)
        self._sensors.delete(sensor_id)
        self.on_sensor_deleted(sensor_id)
        self._janitor.wake()
