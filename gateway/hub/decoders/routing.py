"""Which decoders get a topic's messages, and in what order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from gateway.hub.decoders.formats import BUILT_IN
from gateway.hub.decoders.formats.home_assistant import as_declared, has_declared_secret, topic_key
from gateway.hub.decoders.interface import Context, Decoder, Reader, Topic
from gateway.hub.decoders.numerals import Latest
from gateway.hub.decoders.own import OwnDecoder
from gateway.hub.decoders.results import Result
from gateway.hub.decoders.review import PlainNumbers, review
from gateway.hub.decoders.rules import TopicSettings
from gateway.hub.decoders.secret_names import may_lead_to_secret

MAX_ROUTES = 50_000
MAX_ROUTE_BYTES = 64 * 1024 * 1024


class _Route(Struct):
    readers: list[Reader]
    discovery_key: str  # the fact that exists once a discovery config has named the topic
    once_declared: list[Reader]
    is_ordinary: bool = True  # its topic makes nothing a secret


_IGNORED = _Route([], "", [])


class Decoders:
    def __init__(
        self,
        own: Sequence[Decoder],
        rules: TopicSettings,
        facts: Mapping[str, Any],
        latest: Latest,
    ) -> None:
        self._latest = latest
        self._users: list[Decoder] = [*map(OwnDecoder, own), *rules.map]
        self._rules = rules
        self._facts = facts
        self._routes: dict[str, _Route] = {}
        self._route_bytes = 0

    def decode(
        self, topic: str, payload: bytes, client_id: str, may_speak_for: Callable[[str], bool], now: int
    ) -> list[Result]:
        """Raises nothing but Unreadable."""
        route = self._routes.get(topic) or self._add_route(Topic.parse(topic))
        context = Context(client_id, may_speak_for, now, self._facts, self._latest)
        for read in route.once_declared if route.discovery_key in self._facts else route.readers:
            if (results := read(payload, context)) is not None:
                if type(results) is PlainNumbers and route.is_ordinary:
                    return results
                return review(topic, payload, results, self._latest)
        return []

    def carries_secret(self, topic: str) -> bool:
        """Whether discovery says so. `redact` would not find a password under a name such as `guest`."""
        return has_declared_secret(self._facts.get(topic_key(topic), {}))

    def _add_route(self, topic: Topic) -> _Route:
        route = _IGNORED
        if topic.levels and not self._rules.ignores(topic.name):
            users, built_in = _readers(self._users, topic), _readers(BUILT_IN, topic)
            # What the user has set up is final: discovery only has a say over the built-in formats.
            route = _Route(users + built_in, topic_key(topic.name), [*users, as_declared(topic, built_in)])
            route.is_ordinary = not may_lead_to_secret(topic.name)
        # A route holds a few copies of its topic, at up to four bytes a character.
        size = 1500 + 20 * len(topic.name) + 60 * len(topic.levels)
        if len(self._routes) >= MAX_ROUTES or self._route_bytes + size > MAX_ROUTE_BYTES:
            self._routes.clear()  # routes are cheap to find again, and so a hit needs no bookkeeping
            self._route_bytes = 0
        self._routes[topic.name] = route
        self._route_bytes += size
        return route


def _readers(decoders: Sequence[Decoder], topic: Topic) -> list[Reader]:
    return [reader for decoder in decoders if (reader := decoder.reader_for(topic)) is not None]
