"""Masking the secrets in a payload that may be broken, cut off or in no known format.

Nothing is parsed, and a doubtful name counts as a secret's: masking too much here loses no reading.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from gateway.hub.decoders.secret_names import HINTS, Secrecy, is_secret, may_name_secret, secrecy
from gateway.hub.series.readings import MAX_NAME_CHARACTERS

MASK = b"***"

Mask = Callable[[str, str, object], str | None]  # `mask_value`, but not for series that the owner has allowed

_ANY_PIN = "000000"
_MAX_NAMES = 2_000  # that are looked at in one payload; all after them is masked
_MAX_NAME_BYTES = 64  # on each side of a hint
_MAX_BRACKETS = 200  # in a secret's value; past them, it runs to the end

_HINT = re.compile(rf"{HINTS}|://".encode())  # in lower case
_SUSPECT = re.compile(
    rf"""(?:{HINTS})(?=[\w ./-]{{0,64}}+\\*+["']?\]?\s*+[:=>%]|[\w./-]*+\W++[0-9]{{4}})|://\S*?@"""
)
_NAME = re.compile(rb"[\w./-]{0,%d}" % _MAX_NAME_BYTES)
_QUOTED_NAME = re.compile(rb"""[\w ./-]{0,%d}+(?=\\*+["'])""" % _MAX_NAME_BYTES)
_SEPARATOR = re.compile(rb"""(?P<quote>\\*+["'])?\]?\s*+(?P<sign>=>|[:=>]|%3[Dd])?\s*+""")
_LOGIN = re.compile(rb"""://[^\s/:@"]{0,256}+:([^\s/"]{1,256})@""")
_STRING = rb""""(?:[^"\\]++|\\.)*+"?"""
# Up to the next key, so that a stray quote, space or comma in a password does not end it.
_NEXT_KEY = rb"""[}\]]{0,16}+(?:\Z|[,;&\s]\s?\{?\\?["']?[\w.-]{1,64}+\\?["']?[:=])"""
_VALUE = re.compile(rb"(?:%s|'[^']*+'?)?.*?(?=%s)" % (_STRING, _NEXT_KEY), re.DOTALL)
_STRING_OR_BRACKET = re.compile(rb"%s|[\[\]{}]" % _STRING, re.DOTALL)
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_DIGITS = re.compile(rb"(?<![0-9.])[0-9]{4,10}+(?![0-9.])")


def redact(topic: str, payload: bytes) -> bytes:
    """The payload with `***` for each secret. It takes time in proportion to its length."""
    if not payload:
        return payload
    # Sparkplug names a metric only in the birth, so later messages give no sign of a secret.
    if topic.startswith("spBv1.0/") or _is_secret_topic(topic, payload):
        return MASK
    if _is_binary(payload):  # nothing says where a value ends
        return MASK if _names_secret(payload.replace(b"\0", b"")) else payload
    masked = _masked(payload, topic[-MAX_NAME_CHARACTERS:], eager=True)
    return _DIGITS.sub(MASK, masked) if is_secret(topic, "input", _ANY_PIN) else masked


def count_suspects(text: str) -> int:
    """How many names in a short text hint at a secret, and have something like a value after them."""
    return len(_SUSPECT.findall(text.lower()))


def redact_text(path: str, text: str) -> str:
    """A reading's text, which may be a form, a URL or JSON. Only names that leave no doubt count here."""
    return _masked(text.encode(), path, eager=False).decode()


def mask_value(sensor_id: str, metric: str, value: object, least: Secrecy = Secrecy.DOUBTFUL) -> str | None:
    """What may be kept of a reading's value, or None if it holds no secret."""
    if value == MASK.decode():
        return None
    if secrecy(sensor_id, metric, value) >= least:
        return MASK.decode()
    masked = redact_text(f"{sensor_id}/{metric}", value) if isinstance(value, str) else None
    return None if masked == value else masked


def _is_secret_topic(topic: str, payload: bytes) -> bool:
    return any(is_secret(topic, "", value) for value in (_ANY_PIN, payload[:255].decode(errors="replace")))


def _is_binary(payload: bytes) -> bool:
    # The last character of text may have been cut in two.
    is_text = "\ufffd" not in payload.decode(errors="replace")[:-1]
    return not is_text or _CONTROL_CHARACTER.search(payload.rstrip(b"\0")) is not None


def _names_secret(payload: bytes) -> bool:
    """In binary, three letters occur by chance, so those count only near the start."""
    lowered = payload.lower()
    return any(len(hint[0]) > 3 or hint.start() < 4096 for hint in _HINT.finditer(lowered))


def _masked(payload: bytes, path: str, eager: bool) -> bytes:
    parts, done = [], 0
    for start, end in _secrets(payload, path, eager):
        parts += [payload[done:start], MASK]
        done = end
    return b"".join([*parts, payload[done:]])


def _secrets(payload: bytes, path: str, eager: bool) -> Iterator[tuple[int, int]]:
    """Where each one starts and ends, in order."""
    lowered, done, at = payload.lower(), 0, 0
    for _ in range(_MAX_NAMES):
        if not (hint := _HINT.search(lowered, at)):
            return
        at = hint.end()
        if login := _LOGIN.match(payload, hint.start()):
            span: tuple[int, int] | None = login.span(1)
        else:
            span = _value_named_at(payload, hint.start(), done, path, eager)
        if span and span[0] < span[1]:
            yield span
            done = at = max(at, span[1])
    yield at, len(payload)


def _value_named_at(payload: bytes, at: int, done: int, path: str, eager: bool) -> tuple[int, int] | None:
    before = payload[max(0, at - _MAX_NAME_BYTES - 1) : at][::-1]
    head, tail = _QUOTED_NAME.match(before), _QUOTED_NAME.match(payload, at)
    if not (head and tail):
        head, tail = _NAME.match(before), _NAME.match(payload, at)
    assert head and tail
    name = payload[at - head.end() : tail.end()].decode()
    separator = _SEPARATOR.match(payload, tail.end())
    assert separator
    start = separator.end()
    if not may_name_secret(name):
        return None
    if separator["sign"]:
        end = _end_of_value(payload, start)
        value = payload[start:end].strip(b"\\\"' ").decode(errors="replace")
        return (start, end) if eager or is_secret(path, name, value) else None
    if (digits := _DIGITS.match(payload, start)) and is_secret(path, name, digits[0].decode()):
        return digits.span()  # `unlocked with code 7391`
    if not (eager and is_secret(path, name, _ANY_PIN)):
        return None
    if not separator["quote"]:  # `password hunter2`, or the head of a column
        return start, len(payload)
    # The name is itself a value, as in SenML. The secret is somewhere in the same object.
    return max(payload.rfind(b"{", done, at) + 1, done), _end_of_object(payload, start)


def _end_of_value(payload: bytes, start: int) -> int:
    if payload[start : start + 1] in (b"{", b"["):
        return min(_end_of_object(payload, start + 1) + 1, len(payload))
    value = _VALUE.match(payload, start)
    return value.end() if value else len(payload)


def _end_of_object(payload: bytes, inside: int) -> int:
    """Where the object or array closes."""
    depth = 1
    for token in islice(_STRING_OR_BRACKET.finditer(payload, inside), _MAX_BRACKETS):
        depth += (token[0] in b"[{") - (token[0] in b"]}")
        if not depth:
            return token.start()
    return len(payload)
