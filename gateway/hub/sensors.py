"""What is known of each sensor now: the `sensors` key of the state.

Latest values are rebuilt from the readings at each start. Only what cannot be is stored here.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NotRequired, TypedDict

from gateway.errors import NotFound
from gateway.hub.presence import Announced, Pulse
from gateway.hub.readings import Reading, Value
from gateway.storage import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS sensor_details (
    sensor_id TEXT PRIMARY KEY, label TEXT, silent_after REAL, usual_gap INTEGER, announced TEXT
) WITHOUT ROWID
"""

_MAX_EARLY_ANNOUNCEMENTS = 10_000
_CLOCK_SLACK_MS = 60_000


class Latest(TypedDict):
    value: Value
    unit: str | None
    ts: int


class Sensor(TypedDict):
    presence: Literal["online", "offline", "unknown"]
    lastSeen: int
    metrics: dict[str, Latest]
    label: NotRequired[str]
    silentAfter: NotRequired[float]
    clockOff: NotRequired[bool]


class Sensors:
    def __init__(
        self, database: Database, newest: Iterable[Reading], now: int, on_change: Callable[[str], None]
    ) -> None:
        self.by_id: dict[str, Sensor] = {}
        self._database = database
        self._on_change = on_change
        self._started = now
        self._pulses: dict[str, Pulse] = {}
        self._early: set[str] = set()  # said "online" before their first reading
        self.add_past(newest, now)
        for row in database.sql("SELECT * FROM sensor_details"):
            if (sensor_id := row["sensor_id"]) in self.by_id:
                self._pulses[sensor_id] = Pulse(row["usual_gap"], row["announced"])
                self._describe(self.by_id[sensor_id], row["label"], row["silent_after"])
        self.check_silence(now)

    def heard(self, readings: Iterable[Reading], now: int) -> list[Reading]:
        """Take in live readings. Gives those that are now the latest of their series."""
        fresh, sensor_id = [], None
        for reading in readings:
            if reading.sensor_id != sensor_id:
                sensor_id = reading.sensor_id
                metrics = self._note_contact(sensor_id, reading.ts, now)["metrics"]
            if reading.ts is None or _supersedes(reading, reading.ts, metrics.get(reading.metric), now):
                metrics[reading.metric] = {
                    "value": reading.value,
                    "unit": reading.unit,
                    "ts": reading.ts or now,
                }
                fresh.append(reading)
        return fresh

    def add_past(self, readings: Iterable[Reading], now: int) -> None:
        """Take in readings from a file, which say nothing of whether a sensor is there now."""
        for reading in readings:
            ts = reading.ts or 0
            sensor = self.by_id.get(reading.sensor_id) or self._add(reading.sensor_id, 0)
            sensor["lastSeen"] = max(sensor["lastSeen"], min(ts, now))
            self._on_change(reading.sensor_id)
            latest = sensor["metrics"].get(reading.metric)
            if latest is None or ts >= latest["ts"]:
                sensor["metrics"][reading.metric] = {"value": reading.value, "unit": reading.unit, "ts": ts}

    def announce(self, sensor_id: str, word: Announced, now: int) -> None:
        """An availability message or a will."""
        if sensor_id not in self.by_id:
            if word == "online" and len(self._early) < _MAX_EARLY_ANNOUNCEMENTS:
                self._early.add(sensor_id)
            return
        self.by_id[sensor_id]["presence"] = "online" if word == "online" else "offline"
        self._on_change(sensor_id)
        if self._pulses[sensor_id].announce(word, now):
            self._save(sensor_id)

    def check_silence(self, now: int) -> None:
        for sensor_id, sensor in self.by_id.items():
            pulse = self._pulses[sensor_id]
            presence = pulse.presence(sensor["lastSeen"], sensor.get("silentAfter"), self._started, now)
            if presence != sensor["presence"]:
                sensor["presence"] = presence
                self._on_change(sensor_id)

    def get(self, sensor_id: str) -> Sensor:
        if sensor_id not in self.by_id:
            raise NotFound(f"There is no sensor {sensor_id!r}")
        return self.by_id[sensor_id]

    def unit_of(self, sensor_id: str, metric: str) -> str | None:
        latest = self.by_id[sensor_id]["metrics"].get(metric) if sensor_id in self.by_id else None
        return latest["unit"] if latest else None

    def describe(self, sensor_id: str, label: str | None, silent_after: float | None) -> None:
        self._describe(self.get(sensor_id), label, silent_after)
        self._on_change(sensor_id)
        self._save(sensor_id)

    def set_clock_off(self, sensor_id: str, is_off: bool) -> None:
        if sensor := self.by_id.get(sensor_id):
            if is_off:
                sensor["clockOff"] = True
            else:
                sensor.pop("clockOff", None)

    def delete(self, sensor_id: str) -> None:
        self.by_id.pop(sensor_id, None)
        self._pulses.pop(sensor_id, None)
        self._on_change(sensor_id)
        self._database.write("DELETE FROM sensor_details WHERE sensor_id = ?", (sensor_id,))

    def _add(self, sensor_id: str, last_seen: int) -> Sensor:
        self._pulses[sensor_id] = Pulse()
        self.by_id[sensor_id] = {"presence": "unknown", "lastSeen": last_seen, "metrics": {}}
        if sensor_id in self._early:
            self._early.remove(sensor_id)
            self.announce(sensor_id, "online", last_seen)
        return self.by_id[sensor_id]

    def _note_contact(self, sensor_id: str, ts: int | None, now: int) -> Sensor:
        sensor = self.by_id.get(sensor_id) or self._add(sensor_id, now)
        pulse = self._pulses[sensor_id]
        if pulse.heard(ts, now):
            self._save(sensor_id)
        if not pulse.is_gone:
            sensor["presence"] = "online"
        sensor["lastSeen"] = now
        self._on_change(sensor_id)
        return sensor

    def _describe(self, sensor: Sensor, label: str | None, silent_after: float | None) -> None:
        sensor.pop("label", None)
        sensor.pop("silentAfter", None)
        if label:
            sensor["label"] = label
        if silent_after:
            sensor["silentAfter"] = silent_after

    def _save(self, sensor_id: str) -> None:
        sensor, pulse = self.by_id[sensor_id], self._pulses[sensor_id]
        row = (sensor_id, sensor.get("label"), sensor.get("silentAfter"), pulse.usual_gap, pulse.announced)
        self._database.write("REPLACE INTO sensor_details VALUES (?, ?, ?, ?, ?)", row)


def _supersedes(reading: Reading, ts: int, latest: Latest | None, now: int) -> bool:
    if latest is None or ts > latest["ts"]:
        return True
    if ts == latest["ts"]:
        return reading.value != latest["value"]
    # A clock that ran ahead and has been put right must not leave its last value standing for hours.
    return latest["ts"] > now + _CLOCK_SLACK_MS and abs(ts - now) <= _CLOCK_SLACK_MS
