"""Homie 4 and 5: `homie/[5/]<device>/<node>/<property>`."""

from functools import partial

from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.objects import as_object, parse_object
from gateway.hub.decoders.plain import Plain, presence_reader
from gateway.hub.decoders.results import Availability, Fact, Result, check_name, parse_unit
from gateway.hub.decoders.values import clean_text

# A device that sleeps has said so, and is expected back.
_STATES = {"init": True, "ready": True, "alert": True, "sleeping": True, "disconnected": False, "lost": False}

# How the keys of facts start. Homie 4 describes each property apart, and Homie 5 a whole device at once.
_UNIT, _TEXT = "homie unit ", "homie text "
_UNITS, _TEXTS = "homie description ", "homie texts "


def reader_for(topic: Topic) -> Reader | None:
    if topic.levels[0] != "homie" or len(topic.levels) < 3:
        return None
    is_version_5 = topic.levels[1] == "5" and len(topic.levels) > 3
    device, *path = topic.levels[2 if is_version_5 else 1 :]
    sensor_id = f"homie/{device}"
    match path:
        case ["$state"]:
            return partial(_read_state, sensor_id)
        case ["$description"]:
            return partial(_read_description, sensor_id)
        case [node, name, "$unit"]:
            return partial(_read_unit, f"{_UNIT}{sensor_id}/{node}.{name}")
        case [node, name, "$datatype"]:
            return partial(_read_datatype, f"{_TEXT}{sensor_id}/{node}.{name}")
        case [node, name] if not (topic.is_command or topic.is_metadata):
            if topic.is_presence:
                return presence_reader(sensor_id)
            return partial(_read_value, Plain(sensor_id, f"{node}.{name}", prefix=f"{node}.{name}"))
    return None


def _read_state(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    online = _STATES.get(clean_text(payload))
    return [] if online is None else [Availability(sensor_id, online)]


def _read_unit(key: str, payload: bytes, context: Context) -> list[Result]:
    return [Fact(key, parse_unit(clean_text(payload)))]


def _read_datatype(key: str, payload: bytes, context: Context) -> list[Result]:
    return [Fact(key, clean_text(payload) == "string" or None)]


def _read_description(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    units, texts = {}, {}
    for node, described in as_object(parse_object(payload).get("nodes")).items():
        for name, details in as_object(as_object(described).get("properties")).items():
            if unit := parse_unit(as_object(details).get("unit")):
                check_name(metric := f"{node}.{name}", "a property's name")
                units[metric] = unit
            elif as_object(details).get("datatype") == "string":
                check_name(metric := f"{node}.{name}", "a property's name")
                texts[metric] = True
    return [Fact(_UNITS + sensor_id, units or None), Fact(_TEXTS + sensor_id, texts or None)]


def _read_value(plain: Plain, payload: bytes, context: Context) -> list[Result]:
    facts, sensor_id, metric = context.facts, plain.sensor_id, plain.metric
    series = f"{sensor_id}/{metric}"
    unit = facts.get(_UNITS + sensor_id, {}).get(metric) or facts.get(_UNIT + series)
    if not unit and (metric in facts.get(_TEXTS + sensor_id, ()) or _TEXT + series in facts):
        return plain.read_as_text(payload, context)
    return plain.read_with_units({metric: unit}.get, payload, context)
