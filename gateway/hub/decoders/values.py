"""Text and JSON as devices really write them."""

import re
from codecs import BOM_UTF8
from typing import Any

import msgspec

from gateway.hub.decoders.results import TooLarge, Unreadable
from gateway.hub.readings import MAX_TEXT_BYTES, Value, standard_unit, storable_number

MAX_VALUES = 50_000  # in one message, so that reading it cannot hold up the others

_DIGITS = r"[+-]?(?:[0-9]+,[0-9]{1,2}|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
_NUMBER = re.compile(_DIGITS)
_NUMBER_AND_UNIT = re.compile(
    rf"(?!0[xX])(?:({_DIGITS})\s*|[+-]?(?i:nan|inf|ovf)\s+)([^\s0-9.,][^\s0-9]{{0,7}})"
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
# What printf makes of a failed measurement. Strings match first, so that their insides are left alone.
_STRING_OR_NOT_A_NUMBER = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|[+-]?\b(?:nan|inf|infinity|ovf)\b', re.IGNORECASE
)

_SWITCH_WORDS = {"true": 1, "on": 1, "false": 0, "off": 0}
_NO_READING_WORDS = {"", "null", "none", "ovf", "unknown", "unavailable"} | {
    sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")
}

_decode_strictly = msgspec.json.Decoder().decode
_decode_overflowing = msgspec.json.Decoder(float_hook=float).decode


def clean_text(payload: bytes) -> str:
    try:
        return payload.decode().removeprefix("\ufeff").rstrip("\0 \t\r\n").strip()
    except UnicodeDecodeError:
        raise Unreadable("the payload is binary, or text that is not UTF-8") from None


def opens_with(payload: bytes, characters: str) -> bool:
    """Whether the text's first character is one of these. Cheaper than cleaning it, and safe for binary."""
    first = payload.removeprefix(BOM_UTF8).lstrip()[:1]
    return bool(first) and first in characters.encode()


def parse_json(text: str) -> Any:
    """An unquoted `nan` or `inf` costs only its own key."""
    if len(text) > MAX_VALUES and text.count(",") >= MAX_VALUES:  # before any work is spent on it
        raise TooLarge(f"the JSON holds more than {MAX_VALUES} values")
    try:
        try:
            return _decode_strictly(text)
        except ValueError:
            if text.count('"') > 4 * MAX_VALUES:  # more strings than it may hold, and mending is slow
                raise
            return _decode_overflowing(_STRING_OR_NOT_A_NUMBER.sub(lambda match: match[1] or "null", text))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"the payload is not valid JSON: {error}") from None


def parse_json_bytes(payload: bytes) -> Any:
    """The same, for a payload that has not been cleaned. Most need no cleaning."""
    if len(payload) <= MAX_VALUES:
        try:
            return _decode_strictly(payload)
        except (ValueError, RecursionError):
            pass
    return parse_json(clean_text(payload))


def parse_number(text: str) -> int | float | None:
    if len(text) > MAX_TEXT_BYTES or not _NUMBER.fullmatch(text):
        return None
    return storable_number(int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", ".")))


def parse_value(value: object) -> Value | None:
    """A JSON scalar, or a bare word, as it is stored. None is no reading."""
    if isinstance(value, int | float):
        return storable_number(value)
    if not isinstance(value, str):
        return None
    text = value.strip()
    if len(text.encode()) > MAX_TEXT_BYTES or (word := text.lower()) in _NO_READING_WORDS:
        return None
    if word in _SWITCH_WORDS:
        return _SWITCH_WORDS[word]
    return parse_number(text) if _NUMBER.fullmatch(text) else text


def parse_scalar(text: str) -> tuple[Value | None, str | None]:
    """A whole payload that is one value, perhaps with a unit."""
    if _CONTROL_CHARACTER.search(text):
        raise Unreadable("the payload is binary")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise Unreadable(f"the payload is text of over {MAX_TEXT_BYTES} bytes")
    if len(text) > 1 and text[0] == text[-1] == '"':
        try:
            return parse_value(_decode_strictly(text)), None
        except ValueError:
            return text, None
    if match := _NUMBER_AND_UNIT.fullmatch(text):
        return parse_number(match[1] or ""), standard_unit(match[2])
    return parse_value(text), None
