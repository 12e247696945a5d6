"""Zigbee2MQTT: plain JSON on `zigbee2mqtt/<name>`, with units from the bridge's list of devices."""

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec import Raw, Struct

from gateway.hub.decoders.formats import generic
from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.kinds import by_name
from gateway.hub.decoders.plain import parse_presence
from gateway.hub.decoders.results import Availability, Fact, Result, Sample, TooLarge, Unreadable, parse_unit
from gateway.hub.decoders.values import clean_text
from gateway.hub.series.readings import MAX_NAME_CHARACTERS

# A large network's list is megabytes of descriptions, so it has bounds of its own.
MAX_DEVICES = 20_000
MAX_OBJECTS = 250_000

kind_of = by_name(
    counter=r"(produced_)?energy(_l\d)?",
    state=r"state(_l\d)?|contact|occupancy|presence|water_leak|smoke|tamper|vibration",
)


class _Expose(Struct):
    property: str | None = None
    unit: str | None = None
    features: "list[_Expose] | None" = None


class _Definition(Struct):
    exposes: list[_Expose] = []


class _Device(Struct):
    friendly_name: str
    definition: _Definition


def reader_for(topic: Topic) -> Reader | None:
    base, *rest = topic.levels
    if not base.startswith("zigbee2mqtt") or not rest:  # a second network is often `zigbee2mqtt_shed`
        return None
    match rest:
        case ["bridge", "devices"]:
            return partial(_read_devices, base)
        case ["bridge", "state"]:
            return partial(_read_bridge_state, base)
        case ["bridge", *_]:
            return skip
    return partial(_read_state, generic.reader(topic, []))


def _units_key(sensor_id: str) -> str:
    return f"zigbee2mqtt units {sensor_id}"


def _read_state(read: Reader, payload: bytes, context: Context) -> list[Result] | None:
    results = read(payload, context)
    for result in results or ():
        if isinstance(result, Sample) and (units := context.facts.get(_units_key(result.sensor_id))):
            result.fill_units(units.get)
    return results


def _read_bridge_state(base: str, payload: bytes, context: Context) -> list[Result]:
    # Without the bridge no device can be heard. Its return says nothing of which of them still work.
    return [Availability(base, False, with_children=True)] if parse_presence(payload) is False else []


def _read_devices(base: str, payload: bytes, context: Context) -> list[Result]:
    units = {
        Topic.parse(f"{base}/{device.friendly_name}").path: dict(_units(device.definition.exposes))
        for device in _parse_devices(clean_text(payload) or "[]")
        if len(base) + len(device.friendly_name) < MAX_NAME_CHARACTERS
    }
    list_key = f"zigbee2mqtt devices {base}"
    facts: list[Result] = []
    listed = []
    for sensor_id in sorted({*units, *context.facts.get(list_key, ())}):
        known = context.facts.get(_units_key(sensor_id))
        if context.may_speak_for(sensor_id):
            known = units.get(sensor_id) or None
            facts.append(Fact(_units_key(sensor_id), known))
        if known:
            listed.append(sensor_id)
    return [*facts, Fact(list_key, listed or None)]


def _parse_devices(text: str) -> Iterator[_Device]:
    try:
        entries = msgspec.json.decode(text, type=list[Raw])
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"the payload is not a JSON list of devices: {error}") from None
    if len(entries) > MAX_DEVICES or text.count("{") > MAX_OBJECTS:
        raise TooLarge(f"the list holds more than {MAX_DEVICES} devices or {MAX_OBJECTS} objects")
    for entry in entries:
        try:
            yield msgspec.json.decode(entry, type=_Device)
        except (ValueError, RecursionError):  # the coordinator and unsupported devices have no definition
            continue


def _units(exposes: list[_Expose]) -> Iterator[tuple[str, str]]:
    """A composite's features nest under its property. Those of a `climate` or `light`, with none, do not."""
    pending = [("", expose) for expose in exposes]
    while pending:
        prefix, expose = pending.pop()
        metric = ".".join(filter(None, (prefix, expose.property)))
        if len(metric) <= MAX_NAME_CHARACTERS:
            if unit := parse_unit(expose.unit):
                yield metric, unit
            pending += ((metric, feature) for feature in expose.features or ())
