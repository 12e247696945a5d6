"""MQTT messages to readings. Everything here is pure: no clock, no storage."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

from gateway.hub.decoders.generic import GenericTopic
from gateway.hub.decoders.results import Result
from gateway.hub.decoders.rules import TopicSettings


class Decoder(Protocol): ...


class Decoders:
    def __init__(self, own: Sequence[Decoder], rules: TopicSettings, facts: Mapping[str, Any]) -> None:
        self._for_topic = lru_cache(maxsize=32_768)(GenericTopic)

    def decode(
        self, topic: str, payload: bytes, client_id: str, may_speak_for: Callable[[str], bool], now: int
    ) -> list[Result]:
        return self._for_topic(topic).decode(payload)
