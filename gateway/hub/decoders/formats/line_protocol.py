"""InfluxDB line protocol, on any topic: `measurement,tag=value field=1.5,other=2i time`."""

import re
from functools import partial

from gateway.hub.decoders.interface import Context, Reader, Topic
from gateway.hub.decoders.results import Result, Sample, TooLarge
from gateway.hub.decoders.values import MAX_VALUES, clean_text, opens_with, parse_number

_MEASUREMENT = r"(?:[^\\, =]++|\\.)++"  # with an = it would be plain text such as `temp=21.5 hum=40`
_NAME = r"(?:[^\\,= ]++|\\.)++"
_VALUE = (
    r'"(?:[^\\"]++|\\.)*+"|-?[0-9]++[iu]|[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?'
    r"|(?i:true|false|t|f|nan|[+-]?inf)"  # as in JSON, a failed measurement costs only its own field
)
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE})(?:,|$)")
_LINE = re.compile(
    rf"(?P<measurement>{_MEASUREMENT})(?P<tags>(?:,{_NAME}={_NAME})*+)"
    rf" ++(?P<fields>{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(?P<time>-?[0-9]++))?"
)
_unescape_name = partial(re.compile(r"\\([,= \\])").sub, r"\1")
_unescape_text = partial(re.compile(r'\\(["\\])').sub, r"\1")
_EQUALS_SIGN = ord("=")


def reader_for(topic: Topic) -> Reader | None:
    return None if topic.is_presence else partial(_read, topic.path)


def _read(topic: str, payload: bytes, context: Context) -> list[Result] | None:
    if _EQUALS_SIGN not in payload or opens_with(payload, "{["):
        return None
    text = clean_text(payload)
    if max(text.count("="), text.count("\n"), text.count("\\")) > MAX_VALUES:
        raise TooLarge(f"the text holds more than {MAX_VALUES} lines, values or escapes")
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
    if not lines or not _LINE.fullmatch(lines[0]):
        return None
    return [_sample(topic, line) for line in map(_LINE.fullmatch, lines) if line]


def _sample(topic: str, line: re.Match[str]) -> Sample:
    tags = sorted((_unescape_name(key), _unescape_name(value)) for key, value in _TAG.findall(line["tags"]))
    sample = Sample("/".join([topic, *(value for _, value in tags)]), time=line["time"])
    measurement = _unescape_name(line["measurement"])
    for key, value in _FIELD.findall(line["fields"]):
        if key.lower() != "id":
            sample.add(f"{measurement}.{_unescape_name(key)}", _value(value))
    return sample


def _value(text: str) -> object:
    if text.startswith('"'):
        return _unescape_text(text[1:-1])
    if text[0] in "tTfF":
        return text[0] in "tT"
    return parse_number(text.rstrip("iu"))
