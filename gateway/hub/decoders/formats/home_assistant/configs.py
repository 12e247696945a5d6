"""The claims that a discovery config makes."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from gateway.hub.decoders.formats import esphome
from gateway.hub.decoders.formats.home_assistant.claims import (
    AVAILABILITY,
    COMMAND,
    DEVICE,
    NUMBER,
    SECRET,
    STATE,
    TEXT,
    Claim,
    value_slot,
)
from gateway.hub.decoders.formats.home_assistant.devices import device_details
from gateway.hub.decoders.formats.home_assistant.kinds import series_kind
from gateway.hub.decoders.interface import Topic
from gateway.hub.decoders.objects import as_list, as_object
from gateway.hub.decoders.redaction import redact_text
from gateway.hub.decoders.results import TooLarge, parse_unit
from gateway.hub.decoders.secret_names import is_secret
from gateway.hub.series.readings import MAX_NAME_CHARACTERS

MAX_ENTITIES = 1_000
_MAX_AVAILABILITY_TOPICS = 8

_LONG_KEYS = {
    "avty": "availability",
    "avty_t": "availability_topic",
    "avty_tpl": "availability_template",
    "cmd_t": "command_topic",
    "cmps": "components",
    "dev_cla": "device_class",
    "p": "platform",
    "stat_cla": "state_class",
    "pl_avail": "payload_available",
    "pl_not_avail": "payload_not_available",
    "pl_off": "payload_off",
    "pl_on": "payload_on",
    "stat_off": "state_off",
    "stat_on": "state_on",
    "stat_t": "state_topic",
    "stat_val_tpl": "state_value_template",
    "t": "topic",
    "unit_of_meas": "unit_of_measurement",
    "val_tpl": "value_template",
}
_INHERITED = (
    *("~", "state_topic", "command_topic", "availability", "availability_topic", "availability_template"),
    *("payload_available", "payload_not_available", "device", "dev"),
)
_COMMAND_KEY_ENDINGS = ("command_topic", "cmd_t", "set_position_topic", "set_pos_t")

_STEP = r"""\.(\w+)|\[\s*(?:'([^']+)'|"([^"]+)"|([0-9]+))\s*\]"""
_HARMLESS_FILTER = r"\|\s*(?:float|int|round|is_defined)\s*(?:\([^()]*\)\s*)?"
_PLAIN_TEMPLATE = re.compile(
    rf"\{{\{{-?\s*(?:value|value_json(?P<path>(?:{_STEP})*))\s*(?:{_HARMLESS_FILTER})*-?\}}\}}"
)


def claims_in(config: dict[str, Any], component: str, may_speak_for: Callable[[str], bool]) -> list[Claim]:
    entities = [root := _with_long_keys(config) | {"platform": component}]
    if component == "device":
        shared = {key: root[key] for key in _INHERITED if key in root}
        entities = [shared | _with_long_keys(entity) for entity in as_object(root.get("components")).values()]
    if len(entities) > MAX_ENTITIES:
        raise TooLarge(f"the config holds more than {MAX_ENTITIES} entities")
    return [claim for entity in entities for claim in _entity_claims(entity, may_speak_for)]


def _with_long_keys(config: object) -> dict[str, Any]:
    return {_LONG_KEYS.get(key, key): value for key, value in as_object(config).items()}


def _entity_claims(entity: dict[str, Any], may_speak_for: Callable[[str], bool]) -> Iterator[Claim]:
    for name, value in entity.items():
        if name.endswith(_COMMAND_KEY_ENDINGS) and (topic := _topic(value, entity)):
            yield Claim(topic, COMMAND)

    sensor_id = None
    if (topic := _topic(entity.get("state_topic"), entity)) and may_speak_for(topic):
        yield Claim(topic, STATE)
        template = entity.get("value_template") or entity.get("state_value_template")
        on, off = (_word(entity.get(f"state_{end}", entity.get(f"payload_{end}"))) for end in ("on", "off"))
        unit = parse_unit(entity.get("unit_of_measurement"))
        if (key := _picked_key(template)) is not None:
            on, off = (_unless_secret(word, topic, key) for word in (on, off))
            value_type = None if unit else _value_type(entity)
            if kind := series_kind(entity, unit):
                yield Claim(topic, value_slot(key), (unit, on, off, value_type, kind))
            elif value_type:
                yield Claim(topic, value_slot(key), (unit, on, off, value_type))
            elif unit or on or off:
                yield Claim(topic, value_slot(key), (unit, on, off))
        is_json = "value_json" in _short_text(template) or entity.get("schema") == "json"
        state = Topic.parse(topic)
        sensor_id = (state.path if is_json else esphome.sensor_of(state) or state.parent) or None
        if any(device := device_details(entity)):
            yield Claim(topic, DEVICE, (sensor_id, *device))
    yield from _availability_claims(entity, sensor_id)


def _availability_claims(entity: dict[str, Any], sensor_id: str | None) -> Iterator[Claim]:
    listed = as_list(entity.get("availability")) or [entity.get("availability")]
    sources = [_with_long_keys(source) for source in listed[:_MAX_AVAILABILITY_TOPICS] if source]
    template = entity.get("availability_template")
    for source in sources or [{"topic": entity.get("availability_topic"), "value_template": template}]:
        topic = _topic(source.get("topic"), entity)
        if not topic or topic.endswith("/bridge/state"):  # Zigbee2MQTT's, which says little of one device
            continue
        up = _word(source.get("payload_available", entity.get("payload_available"))) or "online"
        down = _word(source.get("payload_not_available", entity.get("payload_not_available"))) or "offline"
        key = _picked_key(source.get("value_template"))
        if _unless_secret(up, topic, key or "") and _unless_secret(down, topic, key or ""):
            yield Claim(topic, AVAILABILITY, (key, up, down, sensor_id, len(sources) <= 1))


def _value_type(entity: dict[str, Any]) -> str | None:
    platform, device_class = entity.get("platform"), entity.get("device_class")
    if platform == "text":
        return SECRET if entity.get("mode") == "password" else TEXT
    if platform == "update" or device_class == "enum":
        return TEXT
    is_measured = entity.get("state_class") or device_class not in (None, "date", "timestamp")
    return NUMBER if platform == "number" or (platform == "sensor" and is_measured) else None


def _unless_secret(word: str | None, topic: str, key: str) -> str | None:
    """An entity may watch for one PIN."""
    if word is None or is_secret(topic, key, word) or redact_text(topic, word) != word:
        return None
    return word


def _short_text(value: object) -> str:
    return value if isinstance(value, str) and len(value) <= MAX_NAME_CHARACTERS else ""


def _topic(value: object, entity: dict[str, Any]) -> str:
    """Empty unless it names one topic."""
    topic, base = _short_text(value), _short_text(entity.get("~"))
    if base and topic.startswith("~"):
        topic = base + topic[1:]
    elif base and topic.endswith("~"):
        topic = topic[:-1] + base
    return "" if "+" in topic or "#" in topic else _short_text(topic)


def _word(value: object) -> str | None:
    # Booleans are no words. Zigbee2MQTT gives `payload_on: false` for a door, which would turn
    # `contact: true` into 0, and only from the moment that the config arrives.
    return _short_text(str(value) if type(value) in (int, float) else value) or None


def _picked_key(template: object) -> str | None:
    """The dotted key that a template passes on unchanged; empty for the whole payload; otherwise None."""
    if not template:
        return ""
    match = _PLAIN_TEMPLATE.fullmatch(_short_text(template).strip())
    return ".".join("".join(step) for step in re.findall(_STEP, match["path"] or "")) if match else None
