"""Listing sensors, and what a user can say about one."""

from collections import Counter
from datetime import datetime
from itertools import chain
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gateway.agents import rpc
from gateway.errors import NotFound
from gateway.hub.readings import standard_unit
from gateway.hub.recorder import Recorder
from gateway.hub.reports import Unit
from gateway.hub.sensors import Sensor
from gateway.mqtt.topics import covers
from gateway.times import now_ms

_NAMES_IN_OVERVIEW = 100


class ListedSensor(Sensor):
    sensorId: str


class Overview(Struct, rename="camel"):
    time: str
    sensors: int
    by_presence: dict[str, int]
    metrics: int
    by_metric: dict[str, int]
    groups: int
    by_group: dict[str, int]


class SensorMethods(Recorder):
    @rpc(access="read", tool=True)
    def get_overview(self) -> Overview:
        """A short summary of the hub, and a good first call: its local date and time, and its sensors.

        They are counted by presence, by metric, and by group, which is the part of an id before its first /.
        Of metrics and groups, only the 100 most common are named.
        """
        sensors = self._sensors.by_id
        metrics = Counter(chain.from_iterable(sensor["metrics"] for sensor in sensors.values()))
        groups = Counter(sensor_id.partition("/")[0] for sensor_id in sensors)
        return Overview(
            time=datetime.fromtimestamp(now_ms() // 1000).astimezone().isoformat(),
            sensors=len(sensors),
            by_presence=Counter(sensor["presence"] for sensor in sensors.values()),
            metrics=len(metrics),
            by_metric=dict(metrics.most_common(_NAMES_IN_OVERVIEW)),
            groups=len(groups),
            by_group=dict(groups.most_common(_NAMES_IN_OVERVIEW)),
        )

    @rpc(access="read", tool=True)
    def list_sensors(
        self,
        search: Annotated[str, Meta(max_length=1_000)] | None = None,
        metric: str | None = None,
        presence: Literal["online", "offline", "unknown"] | None = None,
        limit: Annotated[int, Meta(ge=1)] | None = None,
        offset: Annotated[int, Meta(ge=0)] = 0,
    ) -> list[ListedSensor]:
        """Sensors in order of id, with presence and each metric's latest value. Times are Unix milliseconds.

        Gives all of them, unless narrowed. `search` keeps those whose id or label holds each of its words,
        in any case. A word may also be a pattern with MQTT's + and #. `metric` keeps those that have it,
        and shows only that metric. `limit` and `offset` give one page.
        """
        words = set((search or "").casefold().split())
        found = [
            (sensor_id, sensor)
            for sensor_id, sensor in sorted(self._sensors.by_id.items())
            if presence in (None, sensor["presence"])
            and (not metric or metric in sensor["metrics"])
            and all(_is_found_by(word, sensor_id, sensor) for word in words)
        ]
        page: list[ListedSensor] = [{"sensorId": name, **sensor} for name, sensor in found[offset:][:limit]]
        if metric:
            for listed in page:
                listed["metrics"] = {metric: listed["metrics"][metric]}
        return page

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
        if latest := self._sensors.latest_of(sensor_id, metric):
            latest["unit"] = self._store.unit_at(sensor_id, metric, latest["ts"])
            self.live_state_changed("sensors", sensor_id)

    @rpc
    def delete_sensor(self, sensor_id: str) -> None:
        """Delete a sensor and all its history, for good. It returns if it reports again."""
        if not (metrics := list(self._store.metrics_of(sensor_id))):
            raise NotFound(f"There is no sensor {sensor_id!r}")
        self._delete_series(sensor_id, metrics)


def _is_found_by(word: str, sensor_id: str, sensor: Sensor) -> bool:
    folded = sensor_id.casefold()
    return word in folded or word in sensor.get("label", "").casefold() or covers(word, folded)
