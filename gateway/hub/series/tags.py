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
