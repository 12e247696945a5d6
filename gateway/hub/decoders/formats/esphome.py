"""ESPHome: a bare value on `<prefix>/<kind>/<object>/state`. Its units come by Home Assistant discovery."""

from functools import partial

from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.plain import PRESENCE_WORDS, Plain
from gateway.hub.decoders.results import Result, Sample
from gateway.hub.decoders.values import clean_text, opens_with
from gateway.hub.series.catalog import Kind

_KINDS = {"sensor", "binary_sensor", "switch", "number", "select"}


def reader_for(topic: Topic) -> Reader | None:
    if topic.levels[:2] == ("esphome", "discover"):  # how its own dashboard finds a node
        return skip
    sensor_id = sensor_of(topic)
    return partial(_read, Plain(sensor_id, topic.levels[-2])) if sensor_id else None


def kind_of(topic: Topic, metric: str) -> Kind | None:
    return "state" if sensor_of(topic) and topic.levels[-3] in ("binary_sensor", "switch", "select") else None


def sensor_of(topic: Topic) -> str | None:
    match topic.levels:
        case [*prefix, kind, _, "state"] if kind in _KINDS and prefix and prefix[0] != "homeassistant":
            return "/".join(prefix)
    return None


def _read(plain: Plain, payload: bytes, context: Context) -> list[Result] | None:
    if opens_with(payload, "{["):
        return None
    text = clean_text(payload)
    if text.lower() in PRESENCE_WORDS:  # of something that it watches, not of the node
        sample = Sample(plain.sensor_id)
        sample.add(plain.metric, text)
        return [sample]
    return plain.read(payload, context)
