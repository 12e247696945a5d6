"""JSON Schemas from a method's type hints. Each stands alone, as many assistants cannot follow a `$ref`."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from gateway.agents.methods import Method

Schema = dict[str, Any]

# Types that refer to each other can unfold into a vast schema. Past this many, the rest allow any value.
_MAX_UNFOLDED = 200
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


@cache
def arguments_schema(method: Method) -> Schema:
    schema = _schema_of(method.arguments_type)
    return {"type": "object", "properties": {}, "required": []} | {
        key: value for key, value in schema.items() if key != "title"
    }


@cache
def result_schema(method: Method) -> Schema:
    """Of each chunk, if the method streams."""
    return output_schema(method.result_type)


def output_schema(hint: Any) -> Schema:
    return _schema_of(hint, is_result=True)


def _schema_of(hint: Any, within: tuple[Any, ...] = (), *, is_result: bool = False) -> Schema:
    """Whatever cannot be described allows any value, so that no hint of a user's breaks a document."""
    with suppress(Exception):
        schema = msgspec.json.decode(msgspec.json.encode(msgspec.json.schema(hint, ref_template="{name}")))
        definitions = schema.pop("$defs", {})
        for struct in _structs_in(hint, set()) if is_result else ():
            if "required" in (definition := definitions.get(struct.__name__, {})):
                definition["required"] += _sent_defaults(struct)
        return _Unfolder(definitions).unfold(schema)
    with suppress(Exception):
        return (
            {}
            if hint in within
            else _from_parts(hint, partial(_schema_of, within=(*within, hint), is_result=is_result))
        )
    return {}


def _from_parts(hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
    """msgspec refuses a whole type for one part that it could not decode, such as a union of two lists."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return schema_of(parts[0])
    if origin in (Union, UnionType):
        return {"anyOf": [schema_of(part) for part in parts]}
    if origin is list:
        return {"type": "array", "items": schema_of(parts[0])}
    if issubclass(hint, msgspec.Struct) and not hint.__struct_config__.array_like:
        fields = msgspec.structs.fields(hint)
        return {
            "title": hint.__name__,
            "type": "object",
            "properties": {field.encode_name: schema_of(field.type) for field in fields},
            "required": [field.encode_name for field in fields if field.required],
        }
    return {}


def _structs_in(hint: Any, found: set[type[msgspec.Struct]]) -> set[type[msgspec.Struct]]:
    parts = get_args(hint)
    if isinstance(hint, type) and issubclass(hint, msgspec.Struct) and hint not in found:
        found.add(hint)
        parts = tuple(field.type for field in msgspec.structs.fields(hint))
    for part in parts:
        _structs_in(part, found)
    return found


def _sent_defaults(struct: type[msgspec.Struct]) -> list[str]:
    """The fields that a caller may leave out, but that a result always has."""

    def may_be_omitted(field: msgspec.structs.FieldInfo) -> bool:
        if struct.__struct_config__.omit_defaults:
            return field.default_factory in (msgspec.NODEFAULT, list, dict, set)
        return msgspec.UnsetType in get_args(field.type)

    return [f.encode_name for f in msgspec.structs.fields(struct) if not (f.required or may_be_omitted(f))]


class _Unfolder:
    """Puts each definition in the place of its references. Inside itself, a type allows any value."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._definitions = definitions
        self._unfolded = 0

    def unfold(self, schema: Schema, within: tuple[str, ...] = ()) -> Schema:
        schema = dict(schema)
        if (name := schema.pop("$ref", None)) and name not in within and self._unfolded < _MAX_UNFOLDED:
            self._unfolded += 1
            schema, within = self._definitions[name] | schema, (*within, name)
        schema.pop("discriminator", None)  # it holds references too
        if schema.get("default") is None:  # says nothing, and contradicts the hint in `x: int = None`
            schema.pop("default", None)
        if "enum" in schema and len(kinds := {type(value) for value in schema["enum"]}) == 1:
            schema.setdefault("type", _JSON_TYPES[kinds.pop()])  # some assistants insist on a type

        for key, value in schema.items():
            if key == "properties":
                schema[key] = {field: self.unfold(part, within) for field, part in value.items()}
            elif key in ("anyOf", "prefixItems"):
                schema[key] = [self.unfold(part, within) for part in value]
            elif key in ("items", "additionalProperties", "propertyNames") and isinstance(value, dict):
                schema[key] = self.unfold(value, within)
        return schema
