"""Reading a message in the light of what discovery has said about its topic."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gateway.hub.decoders.formats.home_assistant.claims import (
    AVAILABILITY,
    STATE,
    Declared,
    topic_key,
    value_slot,
)
from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.objects import as_object, parse_object
from gateway.hub.decoders.results import Availability, Result, Sample
from gateway.hub.decoders.values import clean_text, opens_with, parse_value
from gateway.hub.readings import Reading

# A template starts from the top of the message. Shelly's and the LoRaWAN metrics start inside these.
_ENVELOPES = ("params.", "object.", "uplink_message.decoded_payload.")
_MAX_CLAIMS_PER_VALUE = 4


def as_declared(topic: Topic, readers: Sequence[Reader]) -> Reader:
    """The topic's usual readers, with the claims about it applied."""
    return partial(_read, topic, readers)


def _read(topic: Topic, readers: Sequence[Reader], payload: bytes, context: Context) -> list[Result]:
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
    results += read_as_usual(payload)
    for result in results:
        if isinstance(result, Sample):
            _annotate(result, declared, topic.last, is_json)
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


def _annotate(sample: Sample, declared: Declared, last_level: str, is_json: bool) -> None:
    metrics = {reading.metric for reading in sample.readings}
    for reading in sample.readings:
        keys = [""]
        if is_json:
            # Some formats put the topic's last level before the key, and some leave an envelope out.
            others = [
                reading.metric.partition(f"{last_level}.")[2],
                *(e + reading.metric for e in _ENVELOPES),
            ]
            keys = [reading.metric, *(key for key in others if key and key not in metrics)]
        if claims := next(filter(None, (declared.get(value_slot(key)) for key in keys)), None):
            _apply(claims[:_MAX_CLAIMS_PER_VALUE], reading)


def _apply(claims: list[list[Any]], reading: Reading) -> None:
    words = {(on, off) for _, on, off in claims if on or off}
    if len(words) == 1:  # entities that each watch for another word leave the text as it is
        [(on, off)] = words
        reading.value = {parse_value(off): 0, parse_value(on): 1}.get(reading.value, reading.value)
    if reading.unit is None and not isinstance(reading.value, str):
        reading.unit = next((unit for unit, _, _ in claims if unit), None)
