"""The tags that a config's `device` gives to its sensor."""

from collections.abc import Sequence
from typing import Any

from gateway.hub.decoders.formats.home_assistant.claims import DEVICE, topic_key
from gateway.hub.decoders.objects import as_object
from gateway.hub.decoders.results import Fact, Result, Tagged
from gateway.hub.series.tags import MAX_TAG_CHARACTERS

# Each tag, with its key in a config and that key's abbreviation.
_KEYS = {"room": ("suggested_area", "sa"), "manufacturer": ("manufacturer", "mf"), "model": ("model", "mdl")}


def device_details(config: dict[str, Any]) -> tuple[str, ...]:
    """A value for each tag, which may be empty."""
    device = as_object(config.get("device") or config.get("dev"))
    values = (device.get(key) or device.get(short) for key, short in _KEYS.values())
    return tuple(value.strip()[:MAX_TAG_CHARACTERS] if isinstance(value, str) else "" for value in values)


def tags_at_once(facts: Sequence[Result]) -> list[Result]:
    """For the sensors that changed configs name. A door may not report again for days."""
    found: list[Result] = []
    for fact in facts:
        if isinstance(fact, Fact) and fact.key.startswith(topic_key("")):
            claims = as_object(fact.value).get(DEVICE, ())
            if (tags := agreed_tags(claims)) and (sensor_id := claims[0][0]):
                found.append(Tagged(sensor_id, tags))
    return found


def agreed_tags(claims: Sequence[Sequence[Any]]) -> dict[str, str]:
    """Each claim is a likely sensor id, then `device_details`.

    Several devices may share a topic, so a tag is left out where their configs differ.
    """
    said = (set(filter(None, values)) for values in zip(*(claim[1:] for claim in claims), strict=True))
    return {name: values.pop() for name, values in zip(_KEYS, said, strict=False) if len(values) == 1}
