"""What is known of each sensor now: the `sensors` key of the state.

Latest values are rebuilt from the readings at each start. Only what cannot be is stored here.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NotRequired, TypedDict

from gateway.errors import NotFound
from gateway.hub.history.schema import FINEST
from gateway.hub.latest import Contest, Latest
from gateway.hub.presence import Announced, Pulse
from gateway.hub.readings import Reading
from gateway.storage import Database
from gateway.times import NOTICEABLE_JUMP_SECONDS

SCHEMA = """
CREATE TABLE IF NOT EXISTS sensor_details (
    sensor_id TEXT PRIMARY KEY, label TEXT, silent_after REAL, usual_gap INTEGER, announced TEXT,
    is_live INTEGER  -- it has been heard, not only imported
) WITHOUT ROWID
"""

_MAX_EARLY_ANNOUNCEMENTS = 10_000
_KNOWN_SENSORS = f"""
    SELECT *, (
        SELECT max((SELECT max(ts) FROM buckets WHERE series = id AND width = {FINEST})) FROM series
        WHERE series.sensor_id = sensor_details.sensor_id
    ) AS last_bucket FROM sensor_details
"""


class Sensor(TypedDict):
    presence: Literal["online", "offline", "unknown"]
    lastSeen: int
    metrics: dict[str, Latest]
    label: NotRequired[str]
    silentAfter: NotRequired[float]
    clockOff: NotRequired[bool]


class Impressions:
    """What listening has taught, much of which the file does not tell. It outlasts the hub's sleep."""

    def __init__(self) -> None:
        self.started: int | None = None
        self.clock_origin = 0.0
        self.by_id: dict[str, Sensor] = {}
        self.pulses: dict[str, Pulse] = {}
        self.early: set[str] = set()  # said "online" before their first reading
        self.contests: defaultdict[str, Contest] = defaultdict(Contest)

    def latest_of(self, sensor_id: str, metric: str) -> Latest | None:
        sensor = self.by_id.get(sensor_id)
        return sensor["metrics"].get(metric) if sensor else None


class Sensors:
    def __init__(
        self,
        database: Database,
        known: Impressions,
        newest: Iterable[Reading],
        now: int,
        on_change: Callable[[str], None],
        clock_origin: Callable[[], float],  # changes only when the system's date is set
    ) -> None:
        self._known = known
        self._clock_origin = clock_origin
        self._clock_checked = now
        self.by_id = known.by_id
        self.latest_of = known.latest_of
        self._database = database
        self._on_change = on_change
        self._pulses = known.pulses
        self._early = known.early
        self._contests = known.contests
        if known.started is None:
            known.started, known.clock_origin = now, clock_origin()
            self._load(newest, now)
        self._started = known.started
        self.check_silence(now)

    def _load(self, newest: Iterable[Reading], now: int) -> None:
        self.add_past(newest, now, in_order=True)
        for row in self._database.sql(_KNOWN_SENSORS):  # retention may have left one with no reading
            sensor = self.by_id.get(row["sensor_id"]) or self._add(row["sensor_id"], row["last_bucket"] or 0)
            pulse = Pulse(row["usual_gap"], row["announced"], bool(row["is_live"]), sensor["lastSeen"])
            self._pulses[row["sensor_id"]] = pulse
            self._describe(sensor, row["label"], row["silent_after"])

    def heard(self, readings: Iterable[Reading], now: int) -> list[Reading]:
        """Take in live readings. Gives those that are now the latest of their series."""
        if now != self._clock_checked:
            self._follow_clock(now)
        fresh, sensor_id = [], None
        for reading in readings:
            ts = reading.ts
            if reading.sensor_id != sensor_id:
                sensor_id = reading.sensor_id
                sensor = self.by_id.get(sensor_id) or self._add(sensor_id, now)
                pulse = self._pulses[sensor_id]
                if pulse.heard(ts, now):
                    self._save(sensor_id)
                if not pulse.is_gone:
                    sensor["presence"] = "online"
                sensor["lastSeen"] = now
                self._on_change(sensor_id)
                metrics, contest = sensor["metrics"], self._contests.get(sensor_id)
            if ts is not None:
                contest = self._contests[sensor_id]
                if not contest.wins(reading, ts, metrics.get(reading.metric), now):
                    continue
            elif contest:
                contest.stamped_on_arrival(reading.metric)
            metrics[reading.metric] = {"value": reading.value, "unit": reading.unit, "ts": ts or now}
            fresh.append(reading)
        return fresh

    def add_past(self, readings: Iterable[Reading], now: int, *, in_order: bool = False) -> None:
        """Take in readings from a file, which say nothing of whether a sensor is there now."""
        for reading in readings:
            ts = reading.ts or 0
            sensor = self.by_id.get(reading.sensor_id) or self._add(reading.sensor_id, 0)
            sensor["lastSeen"] = max(sensor["lastSeen"], min(ts, now))
            self._on_change(reading.sensor_id)
            latest = sensor["metrics"].get(reading.metric)
            if in_order or latest is None or ts >= latest["ts"]:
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
        self._follow_clock(now)
        for sensor_id, sensor in self.by_id.items():
            pulse = self._pulses[sensor_id]
            presence = pulse.presence(sensor["lastSeen"], sensor.get("silentAfter"), self._started, now)
            if presence != sensor["presence"]:
                sensor["presence"] = presence
                self._on_change(sensor_id)

    def seconds_to_next_change(self, now: int) -> float:
        """If every sensor stays silent. Infinite if nothing would change."""
        self.check_silence(now)
        changes = (
            self._pulses[sensor_id].next_change(s["lastSeen"], s.get("silentAfter"), self._started, now)
            for sensor_id, s in self.by_id.items()
        )
        return (min(changes, default=math.inf) + 1 - now) / 1000

    def get(self, sensor_id: str) -> Sensor:
        if sensor_id not in self.by_id:
            raise NotFound(f"There is no sensor {sensor_id!r}")
        return self.by_id[sensor_id]

    def is_live(self, sensor_id: str) -> bool:
        return self._pulses[sensor_id].is_live

    def unit_of(self, sensor_id: str, metric: str) -> str | None:
        latest = self.latest_of(sensor_id, metric)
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

    def delete_metrics(self, sensor_id: str, metrics: Iterable[str]) -> None:
        for metric in metrics:
            self.by_id[sensor_id]["metrics"].pop(metric, None)
        self._on_change(sensor_id)

    def delete(self, sensor_id: str) -> None:
        self.by_id.pop(sensor_id, None)
        self._pulses.pop(sensor_id, None)
        self._contests.pop(sensor_id, None)
        self._on_change(sensor_id)
        self._database.write("DELETE FROM sensor_details WHERE sensor_id = ?", (sensor_id,))

    def _follow_clock(self, now: int) -> None:
        """When the date is set no time passes, so each sensor has been silent for as long as before."""
        self._clock_checked = now
        seconds = self._clock_origin() - self._known.clock_origin
        if abs(seconds) < NOTICEABLE_JUMP_SECONDS:
            return
        jump = round(seconds * 1000)
        for sensor_id, sensor in self.by_id.items():
            moved = sensor["lastSeen"] + jump * (sensor["lastSeen"] >= self._started)
            sensor["lastSeen"] = min(moved, now)
            self._pulses[sensor_id].clock_jumped(jump, now)
            self._on_change(sensor_id)
        self._known.clock_origin += seconds
        self._known.started = self._started = self._started + jump

    def _add(self, sensor_id: str, last_seen: int) -> Sensor:
        self._pulses[sensor_id] = Pulse()
        self.by_id[sensor_id] = {"presence": "unknown", "lastSeen": last_seen, "metrics": {}}
        if sensor_id in self._early:
            self._early.remove(sensor_id)
            self.announce(sensor_id, "online", last_seen)
        return self.by_id[sensor_id]

    def _describe(self, sensor: Sensor, label: str | None, silent_after: float | None) -> None:
        sensor.pop("label", None)
        sensor.pop("silentAfter", None)
        if label:
            sensor["label"] = label
        if silent_after:
            sensor["silentAfter"] = silent_after

    def _save(self, sensor_id: str) -> None:
        sensor, pulse = self.by_id[sensor_id], self._pulses[sensor_id]
        row = (
            sensor_id,
            sensor.get("label"),
            sensor.get("silentAfter"),
            pulse.usual_gap,
            pulse.announced,
            pulse.is_live,
        )
        self._database.write("REPLACE INTO sensor_details VALUES (?, ?, ?, ?, ?, ?)", row)
