"""InfluxDB line protocol, on any topic: `measurement,tag=value field=1.5,other=2i time`."""

import re
from functools import partial
from hashlib import sha256

from gateway.hub.decoders.interface import Context
from gateway.hub.decoders.results import Result, Sample, Skipped, TooLarge, check_name
from gateway.hub.decoders.secret_names import has_hint, secrecy
from gateway.hub.decoders.values import MAX_VALUES, clean_text, opens_with, too_many_values
from gateway.hub.series.readings import MAX_TEXT_BYTES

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
_ESCAPE_IN_NAME = re.compile(r"\\([,= \\])")
_unescape_text = partial(re.compile(r'\\(["\\])').sub, r"\1")
_FIRST_LINE = re.compile(r"(?<![^\n])[^\S\n]*+([^#\s].*)")
_EQUALS_SIGN = ord("=")
_UNGUESSABLE_CHARACTERS = 16


def read(topic: str, payload: bytes, context: Context) -> list[Result] | None:
    if _EQUALS_SIGN not in payload or opens_with(payload, "{["):
        return None
    text = clean_text(payload)
    first = _FIRST_LINE.search(text)
    is_huge = max(text.count("=") // 4, text.count("\n"), text.count("\\")) > MAX_VALUES
    # Of a huge text only the start is looked at, to tell whether it was meant as readings.
    if not first or not (_LINE.match(first[1][:4096]) if is_huge else _LINE.fullmatch(first[1].rstrip())):
        return None
    if is_huge:
        raise TooLarge(f"the text holds more than {MAX_VALUES} lines, values or escapes")
    results: list[Result] = []
    sensor_ids: dict[str, str] = {}  # by their tags, which a backfill repeats
    values = tag_count = 0
    for number, content in enumerate(map(str.strip, text.split("\n")), 1):
        if not content or content.startswith("#"):
            continue
        if line := _LINE.fullmatch(content):
            tags, fields = line["tags"], line["fields"]
            values += fields.count("=")
            tag_count += 0 if tags in sensor_ids else tags.count("=")
            if max(values, tag_count) > MAX_VALUES:
                raise too_many_values()
            if tags not in sensor_ids:
                sensor_ids[tags] = _sensor_id(topic, tags, context)
            results.append(_sample(sensor_ids[tags], line))
        else:
            results.append(Skipped(f"line {number} was left out: it is not line protocol"))
    return results


def _sensor_id(topic: str, tags: str, context: Context) -> str:
    check_name(topic, "the sensor's id")
    levels = [topic]
    is_doubtful = has_hint(tags)
    pairs = [(_unescape_name(key), _unescape_name(value)) for key, value in _TAG.findall(tags)]
    for key, value in sorted(pairs):
        found = is_doubtful and secrecy(topic, key, value)
        if not (found and context.withholds(topic, key, found)):
            levels.append(value)
        elif len(value) >= _UNGUESSABLE_CHARACTERS:  # a station's key may be all that tells it from another
            levels.append(sha256(value.encode()).hexdigest()[:8])
    return "/".join(levels)


def _sample(sensor_id: str, line: re.Match[str]) -> Sample:
    sample = Sample(sensor_id, time=line["time"])
    measurement = _unescape_name(line["measurement"])
    for key, value in _FIELD.findall(line["fields"]):
        if key.lower() != "id":
            sample.add(f"{measurement}.{_unescape_name(key)}", _value(value))
    return sample


def _unescape_name(name: str) -> str:
    return _ESCAPE_IN_NAME.sub(r"\1", name) if "\\" in name else name


def _value(text: str) -> object:
    if text.startswith('"'):
        return _unescape_text(text[1:-1])
    if text[0] in "tTfF":
        return text[0] in "tT"
    digits = text.rstrip("iu")
    if len(digits) > MAX_TEXT_BYTES:
        return digits
    return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
