"""Finding a task's method, and fitting the payload to its type hint."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any, get_type_hints

import msgspec

from gateway.agents.features import Feature, Features
from gateway.agents.state import check_depth
from gateway.errors import BadRequest

Callback = str | Callable[..., object]


def describe_call(features: Features, method: Callback, payload: object) -> tuple[str, str]:
    """The method's name and the payload's JSON. Raises now what would otherwise fail when it is due."""
    name = method if isinstance(method, str) else callback_name(method)
    if not isinstance(method, str) and find_callback(features, name) != method:
        raise BadRequest(f"A task runs a method of its own agent, and {name} is not one")
    try:
        json = msgspec.json.encode(payload, order="deterministic").decode()
        check_depth(msgspec.json.decode(json), f"The payload for {name}")
    except (TypeError, ValueError, RecursionError) as error:
        raise BadRequest(f"The payload for {name} cannot be stored as JSON: {error}") from None
    bind_call(features, name, json)
    return name, json


def callback_name(method: Callable[..., object]) -> str:
    """As it is stored: `finish` for the agent's own method, and `Kettle.finish` for a feature's."""
    name, owner = getattr(method, "__name__", repr(method)), getattr(method, "__self__", None)
    return f"{type(owner).__name__}.{name}" if isinstance(owner, Feature) else name


def renaming_callback(old: str, new: str) -> str:
    """A step for `Migrations`, so that stored tasks follow their method to its new name."""
    change = f"json = json_set(json, '$.callback', '{new}')"
    return f"UPDATE agent_tasks SET {change} WHERE json_extract(json, '$.callback') = '{old}'"


def find_callback(features: Features, name: str) -> Any:
    feature, _, method = name.rpartition(".")
    return getattr(features.named(feature) if feature else features.agent, method, None)


def bind_call(features: Features, name: str, payload: str) -> Callable[[], object]:
    method = find_callback(features, name)
    if not inspect.ismethod(method):
        raise BadRequest(f"{type(features.agent).__name__} has no method {name[:100]!r}")
    decoder = _payload_decoder(method.__func__)
    if decoder is None:
        if payload != "null":
            raise BadRequest(f"{name} takes no payload")
        return method
    try:
        return partial(method, decoder.decode(payload))
    except msgspec.ValidationError as error:
        raise BadRequest(f"Invalid payload for {name}: {error}") from None


@cache
def _payload_decoder(function: Callable[..., object]) -> msgspec.json.Decoder[Any] | None:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    if not parameters:
        return None
    if any(parameter.default is parameter.empty for parameter in parameters[1:]):
        raise BadRequest(f"{function.__name__} needs several arguments, and a task has one payload")
    return msgspec.json.Decoder(get_type_hints(function, include_extras=True).get(parameters[0].name, Any))
