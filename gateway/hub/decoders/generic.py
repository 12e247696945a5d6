"""The rules for any topic: a bare value, or JSON."""

from typing import Any

from gateway.hub.decoders.results import Availability, Result, Sample, Unreadable
from gateway.hub.decoders.values import clean_text, parse_json, parse_scalar, parse_value
from gateway.hub.readings import MAX_NAME_CHARACTERS, Reading

MAX_DEPTH = 16
MAX_JSON_VALUES = 50_000

_COMMAND_LEVELS = {"set", "get", "cmd", "cmnd", "command", "commands"}
_METADATA_ENDINGS = {"config", "debug", "log", "rpc"}
_PRESENCE_ENDINGS = {"LWT", "availability", "online"}
_PRESENCE_WORDS = {"online": True, "offline": False}
_TIME_KEYS = ("ts", "time", "timestamp", "last_seen")
_DEVICE_KEYS = ("device_id", "deviceId", "sensor_id", "sensorId")
_SPECIAL_KEYS = {"id", *_TIME_KEYS, *(key.lower() for key in _DEVICE_KEYS)}


class GenericTopic:
    """What the topic alone decides is worked out once."""

    __slots__ = ("_ignored", "_is_presence", "_metric", "_parent", "_path")

    def __init__(self, topic: str) -> None:
        levels = [level for level in topic.split("/") if level]
        self._ignored = (
            not levels
            or levels[-1] in _METADATA_ENDINGS
            or any(level in _COMMAND_LEVELS or level.startswith("$") for level in levels)
        )
        self._is_presence = bool(levels) and levels[-1] in _PRESENCE_ENDINGS
        self._path = "/".join(levels)
        self._parent, self._metric = (
            ("/".join(levels[:-1]), levels[-1]) if len(levels) > 1 else (self._path, "value")
        )

    def decode(self, payload: bytes) -> list[Result]:
        if self._ignored:
            return []
        text = clean_text(payload)
        if self._is_presence:
            online = _presence(text)
            return [] if online is None else [Availability(self._parent, online)]
        if text.startswith(("{", "[")):
            if text.count(",") >= MAX_JSON_VALUES:  # before any work is spent on it
                raise Unreadable(f"the JSON holds more than {MAX_JSON_VALUES} values")
            return self._from_json(parse_json(text))
        if (word := text.lower()) in _PRESENCE_WORDS:
            return [Availability(self._parent, _PRESENCE_WORDS[word])]
        value, unit = parse_scalar(text)
        return (
            []
            if value is None
            else [Sample(self._parent, [Reading(self._parent, self._metric, value, unit)])]
        )

    def _from_json(self, document: dict[str, Any] | list[Any]) -> list[Result]:
        if isinstance(document, dict):
            return [self._from_object(document)]
        if all(isinstance(item, dict) for item in document):
            return [self._from_object(item) for item in document]
        sample = Sample(self._parent, [])
        _flatten(sample, self._metric, document, 1)
        return [sample]

    def _from_object(self, document: dict[str, Any]) -> Sample:
        sample = Sample(self._path, [])
        if not _SPECIAL_KEYS.isdisjoint(map(str.lower, document)):
            document = self._take_special_keys(document, sample)
        for key, value in document.items():
            _flatten(sample, key, value, 1)
        return sample

    def _take_special_keys(self, document: dict[str, Any], sample: Sample) -> dict[str, Any]:
        names = (str(document[key]).strip() for key in _DEVICE_KEYS if type(document.get(key)) in (str, int))
        if (name := next(names, "")) and f"/{name}/" not in f"/{self._path}/":
            sample.sensor_id = f"{self._path}/{name}"
        times = {key.lower(): value for key, value in document.items() if key.lower() in _TIME_KEYS}
        sample.time = next((times[key] for key in _TIME_KEYS if times.get(key) is not None), None)
        return {key: value for key, value in document.items() if key.lower() not in _SPECIAL_KEYS}


def _flatten(sample: Sample, metric: str, value: object, depth: int) -> None:
    if len(metric) > MAX_NAME_CHARACTERS:
        raise Unreadable(f"a metric's name has more than {MAX_NAME_CHARACTERS} characters")
    if not isinstance(value, dict | list):
        if (stored := parse_value(value)) is not None:
            sample.readings.append(Reading(sample.sensor_id, metric or "value", stored))
        return
    if depth >= MAX_DEPTH:
        raise Unreadable(f"the JSON is nested more than {MAX_DEPTH} deep")
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if str(key).lower() != "id":
            _flatten(sample, f"{metric}.{key}", child, depth + 1)


def _presence(text: str) -> bool | None:
    state = parse_json(text).get("state") if text.startswith("{") else text
    value = parse_value(state)
    if isinstance(value, str):
        return _PRESENCE_WORDS.get(value.lower())
    return None if value is None else bool(value)
