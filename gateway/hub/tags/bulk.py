"""Changing many sensors in one call.

Everything is checked first. The work then goes in short steps, so a crash may leave it half done, and the
caller with no answer. The same call finishes it.
"""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from gateway.agents import Agent, Feature, rpc
from gateway.hub.sensors import Sensors
from gateway.hub.sensors.feature import Silence
from gateway.hub.series.catalog import Sensor
from gateway.hub.series.tags import MAX_TAGS, TagName, TagValue, WantedTags
from gateway.hub.tags.feature import SensorTags, check_count, trimmed
from gateway.pacing import paced

MAX_IDS = 100_000

Chosen = Annotated[list[str], Meta(max_length=MAX_IDS)] | WantedTags


class SensorChanges(Struct, rename="camel", forbid_unknown_fields=True):
    """What is left out stays as it is."""

    tags: Annotated[dict[TagName, TagValue | None], Meta(max_length=2 * MAX_TAGS)] = {}
    silent_after: Silence | UnsetType | None = UNSET


class BulkEdits(Feature):
    def __init__(self, agent: Agent, sensors: Sensors, tags: SensorTags) -> None:
        self._pause = agent.database.catch_up
        self._sensors = sensors
        self._known = sensors.catalog.sensors
        self._tags = tags

    @rpc(tool=True)
    async def edit_sensors(self, sensors: Chosen, changes: SensorChanges) -> int:
        """Change the `tags` or `silentAfter` of some sensors, and give their number.

        `sensors` is a list of ids, or tags such as {"room": "Kitchen"} for all that have them. Tags that
        `changes` does not name are kept, and a null value removes one. `silentAfter` is the seconds of
        silence after which a sensor is offline, and null lets the hub judge.
        """
        tags = trimmed({name: value or "" for name, value in changes.tags.items()})
        chosen, count = await self._find(sensors), 0
        async for sensor in paced(chosen):
            check_count(sensor.id, self._tags.own_with(sensor, tags))
        async for sensor in paced(chosen, self._pause):
            if self._known.get(sensor.id) is sensor:
                self._tags.set_own(sensor, self._tags.own_with(sensor, tags))
                if changes.silent_after is not UNSET:
                    self._sensors.set_silent_after(sensor.id, changes.silent_after)
                count += 1
        return count

    @rpc
    async def delete_sensors(self, sensors: Chosen) -> int:
        """Delete the sensors with these ids or tags, and all their history, for good. Gives their number."""
        count = 0
        async for sensor in paced(await self._find(sensors), self._pause):
            if self._known.get(sensor.id) is sensor:
                self._sensors.delete_sensor(sensor.id)
                count += 1
        return count

    async def _find(self, sensors: Chosen) -> list[Sensor]:
        if isinstance(sensors, list):
            return [self._sensors.catalog.get_sensor(id) async for id in paced(dict.fromkeys(sensors))]
        return [self._known[id] for id in self._sensors.catalog.tagged.find(sensors)]
