"""Methods as an assistant sees them: their descriptions, and results of a size that a model can take."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import msgspec
from mcp import types

from gateway.access import Grant
from gateway.agents.methods import Method
from gateway.agents.schemas import Schema, arguments_schema

MAX_RESULT_BYTES = 90_000  # holds the 500 points that `getHistory` gives by default
# Of a longer list that can be narrowed. It shows what the list holds, and leaves the model room to ask again.
CUT_RESULT_BYTES = 16_000
MAX_ERROR_CHARACTERS = 2_000


def offered_tools(methods: Mapping[str, Method | None], grant: Grant) -> list[types.Tool]:
    return [_describe(m) for m in methods.values() if m and m.tool and grant.may_call(m.access)]


def tool_result(method: Method, reply: bytes) -> types.CallToolResult:
    """`reply` is `{"result": …}`, as a call over HTTP gives it."""
    result = msgspec.json.decode(reply, type=dict[str, msgspec.Raw])["result"]
    if len(result) <= MAX_RESULT_BYTES:
        return _success(bytes(result))

    too_large = f"The result has {len(result)} bytes, and the limit is {MAX_RESULT_BYTES}."
    if method.access != "read":  # an error, or advice to ask for less, would have the model do it again
        return with_note(_success(b"null"), f"The call succeeded, but its result is left out. {too_large}")
    room = MAX_RESULT_BYTES
    if method.parameter_names:
        room = CUT_RESULT_BYTES
        too_large += f" Ask for less with {', '.join(method.parameter_names)}: see the tool's description."
    items = msgspec.json.decode(result, type=list[msgspec.Raw]) if bytes(result).startswith(b"[") else []
    fitting = bisect_right(list(accumulate(len(item) + 1 for item in items)), room - 1)
    if not fitting:
        return tool_error(too_large)
    note = f"INCOMPLETE: these are only the first {fitting} of {len(items)} items. {too_large}"
    return with_note(_success(msgspec.json.encode(items[:fitting])), note)


def tool_error(message: str) -> types.CallToolResult:
    if len(message) > MAX_ERROR_CHARACTERS:
        message = message[:MAX_ERROR_CHARACTERS] + "…"
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def with_note(result: types.CallToolResult, note: str) -> types.CallToolResult:
    """Some assistants show a model only the text, and some only the structured content."""
    result.content.append(types.TextContent(text=note))
    if (structured := result.structured_content) is not None:
        result.structured_content = structured | {"notes": [*structured.get("notes", []), note]}
    return result


def _success(result: bytes) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=result.decode())],
        structured_content={"result": msgspec.json.decode(result)},
    )


def _describe(method: Method) -> types.Tool:
    return types.Tool(
        name=method.name,
        description=method.description or method.name,
        input_schema=_without_optional_nulls(arguments_schema(method)),
        annotations=types.ToolAnnotations(read_only_hint=method.access == "read"),
    )


def _without_optional_nulls(schema: Schema) -> Schema:
    """What is optional can be left out. Assistants do better with a plain type than with "this or null"."""
    properties: dict[str, Any] = {}
    for name, part in schema["properties"].items():
        if "anyOf" in part and name not in schema["required"] and "default" not in part:
            options = [option for option in part["anyOf"] if option != {"type": "null"}]
            rest = {key: value for key, value in part.items() if key != "anyOf"}
            part = (options[0] if len(options) == 1 else {"anyOf": options}) | rest
        properties[name] = part
    return schema | {"properties": properties}
