"""Finding and counting sensors."""

import heapq
from collections import Counter
from datetime import datetime
from itertools import chain
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gateway.agents import Feature, rpc
from gateway.hub.sensors.feature import Sensors
from gateway.hub.series.catalog import SensorState
from gateway.hub.series.tags import Tags
from gateway.mqtt import covers
from gateway.pacing import paced, paced_slices
from gateway.times import now_ms

_NAMES_IN_OVERVIEW = 100


class ListedSensor(SensorState):
    sensorId: str


class Overview(Struct, rename="camel"):
    time: str
    sensors: int
    by_presence: dict[str, int]
    metrics: int
    by_metric: dict[str, int]
    groups: int
    by_group: dict[str, int]
    by_tag: dict[str, dict[str, int]]  # by name, then by value


class SensorList(Feature):
    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors.catalog.sensors
        self._states = sensors.catalog.states

    @rpc(access="read", tool=True)
    async def get_overview(self) -> Overview:
        """A short summary of the hub, and a good first call: its local date and time, and its sensors.

        They are counted by presence, by metric, by tag, and by group, which is the part of an id before its
        first /. Of metrics, tags and groups, only the 100 most common are named.
        """
        presences, metrics, groups = Counter[str](), Counter[str](), Counter[str]()
        tags = Counter[tuple[str, str]]()
        async for ids in paced_slices(list(self._states)):
            sensors = {name: self._states[name] for name in ids if name in self._states}
            presences.update(sensor["presence"] for sensor in sensors.values())
            metrics.update(chain.from_iterable(sensor["metrics"] for sensor in sensors.values()))
            groups.update(sensor_id.partition("/")[0] for sensor_id in sensors)
            tags.update(chain.from_iterable(sensor.get("tags", {}).items() for sensor in sensors.values()))
        by_tag: dict[str, dict[str, int]] = {}
        for (name, value), count in tags.most_common(_NAMES_IN_OVERVIEW):
            by_tag.setdefault(name, {})[value] = count
        return Overview(
            time=datetime.fromtimestamp(now_ms() // 1000).astimezone().isoformat(),
            sensors=presences.total(),
            by_presence=presences,
            metrics=len(metrics),
            by_metric=dict(metrics.most_common(_NAMES_IN_OVERVIEW)),
            groups=len(groups),
            by_group=dict(groups.most_common(_NAMES_IN_OVERVIEW)),
            by_tag=by_tag,
        )

    @rpc(access="read", tool=True)
    async def list_sensors(
        self,
        search: Annotated[str, Meta(max_length=1_000)] | None = None,
        metric: str | None = None,
        presence: Literal["online", "offline", "unknown"] | None = None,
        limit: Annotated[int, Meta(ge=1)] | None = None,
        offset: Annotated[int, Meta(ge=0)] = 0,
        tags: Tags | None = None,
    ) -> list[ListedSensor]:
        """Sensors in order of id, with presence and each metric's latest value. Times are Unix milliseconds.

        Gives all of them, unless narrowed. `search` keeps those whose id or label holds each of its words,
        in any case. A word may also be a pattern with MQTT's + and #. `metric` keeps those that have it,
        and shows only that metric. `tags`, such as {"room": "Kitchen"}, keeps those that have all of them.
        `limit` and `offset` give one page.
        """
        words = set((search or "").casefold().split())
        runs = [sorted(ids) async for ids in paced_slices(list(self._states))]
        page: list[ListedSensor] = []
        async for sensor_id in paced(heapq.merge(*runs)):
            sensor = self._states.get(sensor_id)
            if not (
                sensor
                and presence in (None, sensor["presence"])
                and (not metric or metric in sensor["metrics"])
                and (not tags or self._sensors[sensor_id].has_tags(tags))
                and all(_is_found_by(word, sensor_id, sensor) for word in words)
            ):
                continue
            if offset:
                offset -= 1
                continue
            metrics = {metric: sensor["metrics"][metric]} if metric else sensor["metrics"].copy()
            page.append({"sensorId": sensor_id, **sensor, "metrics": metrics})
            if len(page) == limit:
                break
        return page


def _is_found_by(word: str, sensor_id: str, sensor: SensorState) -> bool:
    folded = sensor_id.casefold()
    return word in folded or word in sensor.get("label", "").casefold() or covers(word, folded)
