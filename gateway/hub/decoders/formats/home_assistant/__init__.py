"""Home Assistant discovery. A config makes claims about other topics, which annotate and never rename.

`configs` finds the claims, `claims` keeps them, and `declared` applies them to later messages.
`devices` makes tags of them, and `kinds` says what kind of series each entity is.
"""

from functools import partial

from gateway.hub.decoders.formats.home_assistant.claims import replace_claims, topic_key
from gateway.hub.decoders.formats.home_assistant.configs import claims_in
from gateway.hub.decoders.formats.home_assistant.declared import DeclaredReader, has_declared_secret
from gateway.hub.decoders.formats.home_assistant.devices import tags_at_once
from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.objects import parse_object
from gateway.hub.decoders.results import Result

__all__ = ["DeclaredReader", "has_declared_secret", "reader_for", "topic_key"]


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["homeassistant", component, _, "config"] | ["homeassistant", component, _, _, "config"]:
            return partial(_read, topic.path, component)
    return None


def _read(config_topic: str, component: str, payload: bytes, context: Context) -> list[Result]:
    claims = claims_in(parse_object(payload), component, context.may_speak_for)
    facts = replace_claims(config_topic, claims, context)
    return facts + tags_at_once(facts)
