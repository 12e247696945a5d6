"""A payload that is a bare value or ordinary JSON. Most formats only decide where it belongs."""

import re
from collections.abc import Callable, Container
from typing import Annotated, Any

from msgspec import Meta, Struct, json

from gateway.hub.decoders.interface import Context
from gateway.hub.decoders.numerals import Numeral, names_text
from gateway.hub.decoders.objects import DEVICE_KEYS, flatten, parse_rows, read_object
from gateway.hub.decoders.presence import PRESENCE_KEYS, PRESENCE_WORDS
from gateway.hub.decoders.results import Availability, Result, Sample, check_name
from gateway.hub.decoders.review import PlainNumbers
from gateway.hub.decoders.secret_names import may_lead_to_secret
from gateway.hub.decoders.values import clean_text, parse_json_bytes, read_scalar
from gateway.hub.series.readings import MAX_NAME_CHARACTERS, Reading

_DEVICE_KEY_SET = frozenset(DEVICE_KEYS)
WholeNumber = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
_decode_number = json.Decoder(WholeNumber | float).decode
_simple_words = re.compile(rb"[-0-9A-Za-z][^=]{0,32}").fullmatch


class Plain(Struct):
    sensor_id: str  # of a bare value or an array
    metric: str
    object_sensor_id: str | None = None  # of an object, if that differs; a `device_id` in it is then added
    prefix: str = ""  # of an object's metrics
    without: Container[str] = ()
    is_numeric: bool = False  # the bare values' series is known to hold numbers, so the next needs no review

    def read(self, payload: bytes, context: Context) -> list[Result]:
        results = self.read_commonest(payload, context)
        return self._read_any(payload, context) if results is None else results

    def read_as_text(self, payload: bytes, context: Context) -> list[Result]:
        """For a value that is declared to be text, so that digits keep their spelling."""
        if payload[:1].isdigit() and read_scalar(self.sensor_id, self.metric, text := clean_text(payload)):
            sample = Sample(self.sensor_id)
            sample.add(self.metric, text)
            return [sample]
        return self.read(payload, context)

    def read_commonest(self, payload: bytes, context: Context) -> list[Result] | None:
        """The short way for a tidy object, number or word. None for what might be in another format."""
        if self.is_numeric:
            try:
                reading = Reading(self.sensor_id, self.metric, _decode_number(payload))
                return PlainNumbers((Sample(self.sensor_id, [reading]),))
            except ValueError:
                self.is_numeric = False
        if payload[:1] == b"{":
            return self._from_document(parse_json_bytes(payload))
        if not _simple_words(payload):
            return None
        results = self._read_any(payload, context)
        if payload[-1:].isdigit():
            self.is_numeric = self._stays_numeric(results, context)
        return results

    def _stays_numeric(self, results: list[Result], context: Context) -> bool:
        match results:
            case [Sample(readings=[Numeral()])]:
                return (
                    isinstance(context.latest(self.sensor_id, self.metric), int | float)
                    and not names_text(self.sensor_id, self.metric)
                    and not may_lead_to_secret(f"{self.sensor_id}/{self.metric}")
                )
        return False

    def _read_any(self, payload: bytes, context: Context) -> list[Result]:
        text = clean_text(payload)
        if text.startswith(("{", "[")):
            document = parse_rows(text)
            return self._from_array(document) if isinstance(document, list) else self._from_document(document)
        if (word := text.lower()) in PRESENCE_WORDS:
            return [Availability(self.sensor_id, PRESENCE_WORDS[word])]
        unit = None if text[-1:].isdigit() else context.unit(self.sensor_id, self.metric)
        if (reading := read_scalar(self.sensor_id, self.metric, text, unit)) is None:
            return []
        if len(self.metric) > MAX_NAME_CHARACTERS:
            check_name(self.metric, "a metric's name")
        return [Sample(self.sensor_id, [reading])]

    def _from_array(self, items: list[Any]) -> list[Result]:
        if all(isinstance(item, dict) for item in items):
            return [self._from_object(item) for item in items]
        sample = Sample(self.sensor_id, [])
        flatten(sample, self.metric, items, self.without)
        return [sample]

    def _from_object(self, document: dict[str, Any]) -> Sample:
        sensor_id = self.object_sensor_id or self.sensor_id
        if self.object_sensor_id and not _DEVICE_KEY_SET.isdisjoint(map(str.lower, document)):
            lowered = {key.lower(): value for key, value in document.items()}
            names = (str(lowered[key]).strip() for key in DEVICE_KEYS if type(lowered.get(key)) in (str, int))
            if (name := next(names, "")) and f"/{name}/" not in f"/{sensor_id}/":
                sensor_id = f"{sensor_id}/{name}"
        return read_object(sensor_id, document, self.prefix, self.without)

    def _from_document(self, document: dict[str, Any]) -> list[Result]:
        if len(document) == 1:  # `{"state": "online"}`, with nothing else, is a birth or a will
            word = document.get("state") or document.get("status")
            if isinstance(word, str) and word.lower() in PRESENCE_WORDS:
                return self._presence(PRESENCE_WORDS[word.lower()])
        return [self._from_object(document)]

    def _presence(self, online: bool) -> list[Result]:
        sensor_ids = {self.object_sensor_id or self.sensor_id}
        if self.metric in PRESENCE_KEYS:  # `pump/status` speaks of `pump`
            sensor_ids.add(self.sensor_id)
        return [Availability(sensor_id, online) for sensor_id in sorted(sensor_ids)]


def with_units(results: list[Result], unit_of: Callable[[str], object]) -> list[Result]:
    for result in results:
        if isinstance(result, Sample):
            result.fill_units(unit_of)
    return results
