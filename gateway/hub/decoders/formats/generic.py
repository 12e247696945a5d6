"""Any other topic. An object's sensor is the topic; a bare value's metric is the last level."""

from itertools import repeat
from typing import Annotated

from msgspec import Meta, json

from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.objects import NEVER_METRICS
from gateway.hub.decoders.plain import Plain, WholeNumber
from gateway.hub.decoders.presence import presence_reader
from gateway.hub.decoders.results import Result, Sample
from gateway.hub.decoders.review import PlainNumbers
from gateway.hub.decoders.secret_names import has_hint, may_name_secret
from gateway.hub.decoders.values import MAX_VALUES
from gateway.hub.series.readings import MAX_NAME_CHARACTERS, Reading

_Metric = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARACTERS)]
_decode_numbers = json.Decoder(dict[_Metric, WholeNumber | float]).decode

_MAX_KEYS = 50_000
_MAX_KEY_CHARACTERS = 64
_metric_keys: set[str] = set()  # that have been found to be plain metrics


def reader_for(topic: Topic) -> Reader:
    return presence_reader(topic.parent) if topic.is_presence else _plain(topic).read


class Commonest:
    """Most payloads can be in no other format, so they need not wait for those to be tried."""

    def reader_for(self, topic: Topic) -> Reader | None:
        return None if topic.is_presence else _NumbersFirst(topic).read


class _NumbersFirst:
    """Commonest of all is a flat object of numbers, which msgspec checks as it parses.

    A topic that once sends anything else is not tried that way again.
    """

    __slots__ = ("_is_worth_trying", "_plain", "_sensor_id")

    def __init__(self, topic: Topic) -> None:
        self._plain = _plain(topic)
        self._sensor_id = topic.path
        self._is_worth_trying = True

    def read(self, payload: bytes, context: Context) -> list[Result] | None:
        if self._is_worth_trying and len(payload) <= MAX_VALUES:
            try:
                numbers = _decode_numbers(payload)
            except ValueError:
                numbers = None
            if numbers and (_metric_keys.issuperset(numbers) or _learn_keys(numbers)):
                sensor_id = self._sensor_id
                readings = [*map(Reading, repeat(sensor_id), numbers, numbers.values())]
                return PlainNumbers((Sample(sensor_id, readings),))
            self._is_worth_trying = False
        return self._plain.read_commonest(payload, context)


def _learn_keys(numbers: dict[str, int | float]) -> bool:
    """Whether each is a metric, and no secret's."""
    if not NEVER_METRICS.isdisjoint(map(str.lower, numbers)):
        return False
    if has_hint(" ".join(numbers)) and any(map(may_name_secret, numbers)):
        return False
    if len(_metric_keys) > _MAX_KEYS:
        _metric_keys.clear()
    _metric_keys.update(key for key in numbers if len(key) <= _MAX_KEY_CHARACTERS)
    return True


def _plain(topic: Topic) -> Plain:
    return Plain(topic.parent, topic.last if len(topic.levels) > 1 else "value", topic.path)
