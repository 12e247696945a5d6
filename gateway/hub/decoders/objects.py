"""JSON objects as readings: nested keys and array indexes join with dots."""

from collections.abc import Container
from math import isfinite
from typing import Any

from gateway.hub.decoders.results import Sample, TooLarge, Unreadable, check_name
from gateway.hub.decoders.values import clean_text, parse_json, parse_value
from gateway.hub.readings import MAX_NAME_CHARACTERS, Reading

MAX_DEPTH = 16

DEVICE_KEYS = ("device_id", "deviceid", "sensor_id", "sensorid")  # in any case
_TIME_KEYS = ("ts", "time", "timestamp", "last_seen")
NEVER_METRICS = frozenset({"id", *_TIME_KEYS, *DEVICE_KEYS})


def parse_object(payload: bytes) -> dict[str, Any]:
    """A payload that has to be a JSON object. An empty one, which clears a retained message, gives {}."""
    document = parse_json(clean_text(payload) or "{}")
    if not isinstance(document, dict):
        raise Unreadable("the payload is not a JSON object")
    return document


def as_object(value: object) -> dict[str, Any]:
    """For walking a document in which anything may be missing, or of another type."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def read_object(
    sensor_id: str, document: dict[str, Any], prefix: str = "", without: Container[str] = ()
) -> Sample:
    """A message's top-level object, with its time. The keys in `without` are left out at any depth."""
    sample = Sample(sensor_id, [])
    if not NEVER_METRICS.isdisjoint(map(str.lower, document)):
        times = {key.lower(): value for key, value in document.items() if key.lower() in _TIME_KEYS}
        sample.time = next((times[key] for key in _TIME_KEYS if times.get(key) is not None), None)
        document = {key: value for key, value in document.items() if key.lower() not in NEVER_METRICS}
    for key, value in document.items():
        if key in without:
            continue
        metric = f"{prefix}.{key}" if prefix else key or "value"
        kind = type(value)
        is_number = isfinite(value) if kind is float else kind is int and value.bit_length() < 64
        if is_number and len(metric) <= MAX_NAME_CHARACTERS:  # nearly all values, so they are spared a call
            sample.readings.append(Reading(sensor_id, metric, value))
        else:
            flatten(sample, metric, value, without)
    return sample


def flatten(sample: Sample, metric: str, value: Any, without: Container[str] = (), depth: int = 1) -> None:
    """Add a value, or everything inside it."""
    if len(metric) > MAX_NAME_CHARACTERS:
        check_name(metric, "a metric's name")
    kind = type(value)
    if kind is not dict and kind is not list:
        if (stored := parse_value(value)) is not None:
            sample.readings.append(Reading(sample.sensor_id, metric or "value", stored))
    elif depth >= MAX_DEPTH:
        raise TooLarge(f"the JSON is nested more than {MAX_DEPTH} deep")
    else:
        for key, child in value.items() if kind is dict else enumerate(value):
            if key not in without and str(key).lower() != "id":
                name = f"{metric}.{key}" if metric else str(key) or "value"
                flatten(sample, name, child, without, depth + 1)
