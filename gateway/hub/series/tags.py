"""A sensor's tags, such as its room or site."""

from typing import Annotated

from msgspec import Meta

MAX_TAGS = 20
MAX_TAG_CHARACTERS = 100

TagName = Annotated[str, Meta(min_length=1, max_length=MAX_TAG_CHARACTERS)]
TagValue = Annotated[str, Meta(max_length=MAX_TAG_CHARACTERS)]
Tags = Annotated[dict[TagName, TagValue], Meta(max_length=MAX_TAGS)]
# Selects the sensors that have all of these, as `Sensor.has_tags` judges.
WantedTags = Annotated[dict[TagName, TagValue], Meta(min_length=1, max_length=MAX_TAGS)]


def describe_tags(tags: dict[str, str]) -> str:
    return " and ".join(f"{name} = {value!r}" for name, value in tags.items())


class TagIndex:
    """Which sensors have each tag, so that a selection need not look at them all."""

    def __init__(self) -> None:
        self._ids: dict[tuple[str, str], set[str]] = {}

    def change(self, sensor_id: str, before: dict[str, str], after: dict[str, str]) -> None:
        for tag in before.items():
            self._ids[tag].remove(sensor_id)
            if not self._ids[tag]:
                del self._ids[tag]
        for tag in after.items():
            self._ids.setdefault(tag, set()).add(sensor_id)

    def find(self, wanted: WantedTags) -> set[str]:
        return set.intersection(*sorted((self._ids.get(tag, set()) for tag in wanted.items()), key=len))
