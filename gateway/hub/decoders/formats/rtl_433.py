"""rtl_433: each radio message as JSON on `rtl_433/<host>/events`, and again field by field under `devices`.

Each receiver's sensors are remembered, to store those two forms once and to know which go offline with it.
They form a chain, each naming the one heard before it, so that a passing car's tyres rewrite no long list.
"""

import re
from functools import lru_cache, partial

from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.kinds import by_name
from gateway.hub.decoders.objects import NEVER_METRICS, parse_object, read_object
from gateway.hub.decoders.plain import Plain, parse_presence
from gateway.hub.decoders.results import Availability, Fact, Result

_NAMING_KEYS = ("type", "model", "subtype", "channel", "id")
_NOT_METRICS = {*_NAMING_KEYS, "mic", "mod", "protocol"}
_UNIT_SUFFIXES = {"_C": "°C", "_F": "°F", "_hPa": "hPa", "_mm": "mm", "_m_s": "m/s", "_km_h": "km/h"}
_REPLACED_IN_TOPICS = re.compile(r"[^-./A-Za-z0-9]")

kind_of = by_name(counter=r"rain_(mm|in)|strike_count")


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["rtl_433", host, "events", *_]:
            return partial(_read_event, host)
        case ["rtl_433", host, "availability"]:
            return partial(_read_availability, host)
        case ["rtl_433", _, "states", *_]:
            return skip
        case ["rtl_433", host, "devices", *path, field] if path:
            if field.isdigit() and len(path) > 1:  # an item of an array
                field = f"{path.pop()}.{field}"
            if field in _NOT_METRICS or field.lower() in NEVER_METRICS:
                return skip
            return partial(_read_field, host, "/".join(path), field)
    return None


def _read_event(host: str, payload: bytes, context: Context) -> list[Result]:
    event = parse_object(payload)
    path = "/".join(str(event[key]) for key in _NAMING_KEYS if type(event.get(key)) in (str, int))
    if "model" not in event or not (path := Topic.parse(path).path):
        return []
    sample = read_object(_sensor_id(host, path, context), event, without=_NOT_METRICS)
    sample.fill_units(_unit)
    return [sample, *_remember(host, path, sample.sensor_id, True, context)]


def _read_field(host: str, path: str, field: str, payload: bytes, context: Context) -> list[Result]:
    if context.facts.get(_sensor_key(host, path), {}).get("on_events"):
        return []
    sensor_id = _sensor_id(host, path, context)
    results = Plain(sensor_id, field, prefix=field).read_with_units(_unit, payload, context)
    return results and [*results, *_remember(host, path, sensor_id, False, context)]


def _read_availability(host: str, payload: bytes, context: Context) -> list[Result]:
    # The receiver's return says nothing of which sensors still work: each comes back when it is heard.
    gone: list[Result] = []
    key = context.facts.get(_receiver_key(host)) if parse_presence(payload) is False else None
    while key:
        gone.append(Availability(context.facts[key]["sensor"], False))
        key = context.facts[key]["previous"]
    return gone


def _sensor_id(host: str, path: str, context: Context) -> str:
    return context.confine(f"rtl_433/{path}", otherwise=f"rtl_433/{host}/{path}")


def _receiver_key(host: str) -> str:
    return f"rtl_433 receiver {host}"


def _sensor_key(host: str, path: str) -> str:
    return f"rtl_433 sensor {host}/{_REPLACED_IN_TOPICS.sub('_', path)}"


def _remember(host: str, path: str, sensor_id: str, on_events: bool, context: Context) -> list[Fact]:
    key, news = _sensor_key(host, path), {"sensor": sensor_id, "on_events": on_events}
    if known := context.facts.get(key):
        return [] if news.items() <= known.items() else [Fact(key, known | news)]
    newest = _receiver_key(host)
    return [Fact(key, news | {"previous": context.facts.get(newest)}), Fact(newest, key)]


@lru_cache(maxsize=1024)
def _unit(metric: str) -> str | None:
    if metric == "humidity":
        return "%"
    return next((unit for suffix, unit in _UNIT_SUFFIXES.items() if metric.endswith(suffix)), None)
