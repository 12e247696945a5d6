"""Which decoders get a topic's messages, and in what order."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from gateway.hub.decoders.formats import BUILT_IN
from gateway.hub.decoders.formats.home_assistant import as_declared, has_declared_secret, topic_key
from gateway.hub.decoders.interface import Context, Decoder, Reader, Topic
from gateway.hub.decoders.own import OwnDecoder
from gateway.hub.decoders.results import Result
from gateway.hub.decoders.review import PlainNumbers, review
from gateway.hub.decoders.rules import TopicSettings
from gateway.hub.decoders.secret_names import may_lead_to_secret
from gateway.hub.series.catalog import Series

MAX_ROUTES = 50_000
MAX_ROUTE_BYTES = 64 * 1024 * 1024


class Route(Struct):
    """What is remembered of one topic."""

    topic: str
    readers: list[Reader]
    discovery_key: str  # the fact that exists once a discovery config has named the topic
    once_declared: list[Reader]
    is_ordinary: bool = True  # its topic makes nothing a secret
    # By sensor and metric, the series that anyone who may publish on it may write. The hub fills it in.
    series: dict[str, Mapping[str, Series]] = {}

    def decode(self, payload: bytes, context: Context) -> list[Result]:
        """Raises nothing but Unreadable."""
        for read in self.once_declared if self.discovery_key in context.facts else self.readers:
            if (results := read(payload, context)) is not None:
                if type(results) is PlainNumbers and self.is_ordinary:
                    return results
                return review(self.topic, payload, results, context)
        return []


class Routes(dict[str, Route]):
    """By topic. Each is worked out as it is first asked for, which may raise Unreadable."""

    def __init__(self, own: Sequence[Decoder], rules: TopicSettings) -> None:
        self._users: list[Decoder] = [*map(OwnDecoder, own), *rules.map]
        self._rules = rules
        self._bytes = 0

    def __missing__(self, name: str) -> Route:
        topic, route = Topic.parse(name), Route(name, [], "", [])
        if topic.levels and not self._rules.ignores(name):
            users, built_in = _readers(self._users, topic), _readers(BUILT_IN, topic)
            # What the user has set up is final: discovery only has a say over the built-in formats.
            route = Route(name, users + built_in, topic_key(name), [*users, as_declared(topic, built_in)])
            route.is_ordinary = not may_lead_to_secret(name)
        # A route holds a few copies of its topic, at up to four bytes a character.
        size = 1500 + 20 * len(name) + 60 * len(topic.levels)
        if len(self) >= MAX_ROUTES or self._bytes + size > MAX_ROUTE_BYTES:
            self.clear()  # routes are cheap to find again, and so a hit needs no bookkeeping
        self[name] = route
        self._bytes += size
        return route

    def clear(self) -> None:
        super().clear()
        self._bytes = 0


def carries_secret(topic: str, facts: Mapping[str, Any]) -> bool:
    """Whether discovery says so. `redact` would not find a password under a name such as `guest`."""
    return has_declared_secret(facts.get(topic_key(topic), {}))


def _readers(decoders: Sequence[Decoder], topic: Topic) -> list[Reader]:
    return [reader for decoder in decoders if (reader := decoder.reader_for(topic)) is not None]
