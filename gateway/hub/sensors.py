"""What each sensor said last: the `sensors` key of the state. Rebuilt from the readings at each start."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict

from gateway.hub.readings import Reading, Value

Presence = Literal["online", "offline", "unknown"]


class Latest(TypedDict):
    value: Value
    unit: str | None
    ts: int


class Sensor(TypedDict):
    presence: Presence
    lastSeen: int
    metrics: dict[str, Latest]
    clockOff: NotRequired[bool]


class Sensors:
    def __init__(self, newest: Iterable[Reading]) -> None:
        """`newest` is oldest first, and every reading in it has a time."""
        self.by_id: dict[str, Sensor] = {}
        for reading in newest:
            self.update([reading], reading.ts or 0, "unknown")

    def update(self, readings: Iterable[Reading], now: int, presence: Presence = "online") -> None:
        for reading in readings:
            sensor = self.by_id.get(reading.sensor_id)
            if sensor is None:
                sensor = self.by_id[reading.sensor_id] = {
                    "presence": presence,
                    "lastSeen": now,
                    "metrics": {},
                }
            sensor["presence"] = presence
            sensor["lastSeen"] = now
            ts = reading.ts
            if ts is None:
                ts = now
            elif (latest := sensor["metrics"].get(reading.metric)) and ts < latest["ts"]:
                continue  # it arrived late
            sensor["metrics"][reading.metric] = {"value": reading.value, "unit": reading.unit, "ts": ts}

    def set_presence(self, sensor_id: str, online: bool) -> None:
        if sensor := self.by_id.get(sensor_id):
            sensor["presence"] = "online" if online else "offline"

    def set_clock_off(self, sensor_id: str, is_off: bool) -> None:
        if sensor := self.by_id.get(sensor_id):
            if is_off:
                sensor["clockOff"] = True
            else:
                sensor.pop("clockOff", None)
