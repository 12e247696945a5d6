"""Reading a message with what discovery has said about its topic."""

from collections.abc import Sequence
from typing import Any

import msgspec

from gateway.hub.decoders.formats.home_assistant.claims import (
    AVAILABILITY,
    NUMBER,
    SECRET,
    STATE,
    TEXT,
    Declared,
    topic_key,
    value_slot,
)
from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.numerals import Numeral
from gateway.hub.decoders.objects import as_object, parse_object
from gateway.hub.decoders.results import Availability, Result, Sample
from gateway.hub.decoders.secret_names import Secrecy
from gateway.hub.decoders.values import clean_text, opens_with, parse_value
from gateway.hub.series.readings import Reading

# A template starts from the top of the message. Shelly's and the LoRaWAN metrics start inside these.
_ENVELOPES = ("params.", "object.", "uplink_message.decoded_payload.")
_MAX_CLAIMS_PER_VALUE = 4


def has_declared_secret(declared: Declared) -> bool:
    values = (claims for slot, claims in declared.items() if slot.startswith(value_slot("")))
    return any(SECRET in _kinds(claims) for claims in values)


def read_declared(topic: Topic, readers: Sequence[Reader], payload: bytes, context: Context) -> list[Result]:
    """By the topic's usual readers, with the claims about it applied."""

    def read_as_usual(payload: bytes) -> list[Result]:
        answers = (read(payload, context) for read in readers)
        return next((answer for answer in answers if answer is not None), [])

    declared = context.facts[topic_key(topic.name)]
    is_json = opens_with(payload, "{[")
    online, results = _presence(declared.get(AVAILABILITY, []), payload)
    if online is not None and not (STATE in declared and is_json):
        # In the usual words, so that the topic's own format can name the sensor too.
        return results + _no_samples(read_as_usual(b"online" if online else b"offline"))
    if STATE not in declared:  # a topic that is both for commands and for state has readings
        return _no_samples(read_as_usual(payload)) if AVAILABILITY in declared else []
    bare_kinds = _kinds(declared.get(value_slot(""), ()))
    if TEXT in bare_kinds and not is_json and payload[:1].isdigit():
        payload = msgspec.json.encode(clean_text(payload))  # in quotes, it keeps its spelling
    results += read_as_usual(payload)
    for result in results:
        if isinstance(result, Sample):
            _annotate(result, declared, topic.last, is_json and SECRET not in bare_kinds, context)
    return results


def _no_samples(results: list[Result]) -> list[Result]:
    return [result for result in results if not isinstance(result, Sample)]


def _presence(claims: list[list[Any]], payload: bytes) -> tuple[bool | None, list[Result]]:
    if not claims:
        return None, []
    whole: object = parse_object(payload) if opens_with(payload, "{") else clean_text(payload)
    online: bool | None = None
    results: list[Result] = []
    for key, up, down, sensor_id, is_only_source in claims:
        said = whole if key is not None else None
        for step in key.split(".") if key else ():
            said = as_object(said).get(step)
        if (value := parse_value(said)) is not None and value in (parse_value(up), parse_value(down)):
            online = value == parse_value(up)
            if sensor_id and (is_only_source or not online):  # another source may still say that it is gone
                results.append(Availability(sensor_id, online))
    return online, results


def _annotate(sample: Sample, declared: Declared, last_level: str, by_key: bool, context: Context) -> None:
    metrics = {reading.metric for reading in sample.readings}
    readings, sample.readings = sample.readings, []
    for reading in readings:
        keys = [""]
        if by_key:
            # Some formats put the topic's last level before the key, and some leave an envelope out.
            after_level = reading.metric.partition(f"{last_level}.")[2]
            others = [after_level, *(envelope + reading.metric for envelope in _ENVELOPES)]
            keys = [reading.metric, *(key for key in others if key and key not in metrics)]
        claims = next(filter(None, (declared.get(value_slot(key)) for key in keys)), None)
        kinds = _kinds(claims or ())
        if not claims:
            sample.readings.append(reading)
        elif SECRET not in kinds or not context.withholds(sample.sensor_id, reading.metric, Secrecy.CERTAIN):
            sample.readings.append(_apply(claims[:_MAX_CLAIMS_PER_VALUE], kinds, reading))


def _kinds(claims: Sequence[list[Any]]) -> list[str]:
    return [claim[3] for claim in claims[:_MAX_CLAIMS_PER_VALUE] if len(claim) > 3] if claims else []


def _apply(claims: list[list[Any]], kinds: list[str], reading: Reading) -> Reading:
    words = {(on, off) for _, on, off, *_ in claims if on or off}
    unit = next((unit for unit, *_ in claims if unit), None)
    value = reading.value
    if len(words) == 1:  # entities that each watch for another word leave the text as it is
        [(on, off)] = words
        value = {parse_value(off): 0, parse_value(on): 1}.get(value, value)
    if isinstance(reading, Numeral) and value is reading.value and not unit and NUMBER not in kinds:
        return Reading(reading.sensor_id, reading.metric, reading.text) if TEXT in kinds else reading
    unit = None if isinstance(value, str) else reading.unit or unit
    return Reading(reading.sensor_id, reading.metric, value, unit)
