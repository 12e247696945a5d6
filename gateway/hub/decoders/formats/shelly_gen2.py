"""Shelly Gen2 and later: `<prefix>/events/rpc` and `<prefix>/status/<kind>:<n>`."""

import re
from functools import partial
from typing import Any

from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.kinds import by_name
from gateway.hub.decoders.objects import as_object, flatten, parse_object
from gateway.hub.decoders.results import Result, Sample
from gateway.hub.decoders.values import opens_with

_COMPONENT = re.compile(r"[a-z][a-z0-9_]*:[0-9]+")
_HOUSEKEEPING = {"sys", "wifi", "cloud", "mqtt", "ble", "ws", "eth", "bthome", "knx", "matter", "modbus"}
_SKIPPED_KEYS = {"source", "by_minute", "minute_ts"}
_UNITS = {"apower": "W", "voltage": "V", "current": "A", "tC": "°C", "tF": "°F", "rh": "%"}

kind_of = by_name(
    counter=r".*\.((ret_)?aenergy|counts)\.x?total|em1?data:\d+\.(\w_)?total_act\w*",
    state=r"\w+:\d+\.(output|state)",
)


def reader_for(topic: Topic) -> Reader | None:
    if len(topic.levels) < 3 or topic.is_command or topic.path.startswith("$"):
        return None
    *prefix, kind, name = topic.levels
    if (kind, name) == ("events", "rpc"):
        return partial(_read_notification, "/".join(prefix))
    if kind == "status" and (_COMPONENT.fullmatch(name) or name in _HOUSEKEEPING or name.endswith("_ui")):
        return partial(_read_status, "/".join(prefix), name)
    return None


def _read_notification(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    frame = parse_object(payload)
    if frame.get("method") not in ("NotifyStatus", "NotifyFullStatus"):
        return []
    return [_sample(sensor_id, as_object(frame.get("params")))]


def _read_status(sensor_id: str, component: str, payload: bytes, context: Context) -> list[Result] | None:
    if not opens_with(payload, "{"):  # `pump/status/wifi` with a bare value is no Shelly's
        return None
    return [_sample(sensor_id, {component: parse_object(payload)})]


def _sample(sensor_id: str, components: dict[str, Any]) -> Sample:
    sample = Sample(sensor_id, time=components.get("ts"))
    for component, status in components.items():
        if _COMPONENT.fullmatch(component):
            flatten(sample, component, status, _SKIPPED_KEYS)
    sample.fill_units(_unit)
    return sample


def _unit(metric: str) -> str | None:
    return "Wh" if metric.endswith(".aenergy.total") else _UNITS.get(metric.rpartition(".")[2])
