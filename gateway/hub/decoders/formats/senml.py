"""SenML (RFC 8428), in JSON or CBOR, on any topic."""

import re
from collections import defaultdict
from typing import Any, NoReturn

from gateway.hub.decoders.interface import Context
from gateway.hub.decoders.objects import NEVER_METRICS, parse_rows
from gateway.hub.decoders.results import Result, Sample, Skipped, TooLarge, check_name
from gateway.hub.decoders.values import clean_text
from gateway.hub.series.readings import storable_number

MAX_CBOR_BYTES = 512 * 1024  # one byte of CBOR can make a whole object

_SELF_DESCRIBED_CBOR = b"\xd9\xd9\xf7"
_DECIMAL_FRACTION_TAG = 4
_CBOR_BASE_LABELS = {-2: "bn", -3: "bt", -4: "bu", -5: "bv"}
_CBOR_LABELS = _CBOR_BASE_LABELS | {0: "n", 1: "u", 2: "v", 3: "vs", 4: "vb", 5: "s", 6: "t", 8: "vd"}
_VALUE_LABELS = ("v", "vs", "vb", "vd", "s")
_LABELS = NEVER_METRICS | {"bn", "bt", "bu", "bv", "n", "t", "u"}
_FIRST_ABSOLUTE_TIME = 2**28  # section 4.5.3

# No UTF-8 text starts with the byte that opens a CBOR array.
_opens_array = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[|((?:\xd9\xd9\xf7)?[\x81-\x9f])").match
_opens_cbor_pack = re.compile(
    rb"(?:\xd9\xd9\xf7)?(?:[\x81-\x97\x9f]|\x98.|\x99..|\x9a.{4}|\x9b.{8})[\xa0-\xbf]", re.DOTALL
).match


def read(topic: str, payload: bytes, context: Context) -> list[Result] | None:
    if not (opening := _opens_array(payload)):
        return None
    if opening[1]:
        records = _parse_cbor(payload)
    elif b'"n"' in payload or b'"bn"' in payload:
        records = parse_rows(clean_text(payload), _LABELS)
    else:
        return None
    return _samples(topic, records, context) if _is_pack(records) else None


def _is_pack(records: list[Any]) -> bool:
    """Each record has a name, or inherits one, and some record has a value. Otherwise it is a plain batch."""
    has_base = False
    for record in records:
        if not isinstance(record, dict):
            return False
        has_base = has_base or isinstance(record.get("bn"), str)
        if not has_base and not isinstance(record.get("n"), str):
            return False
    return any(label in record for record in records for label in _VALUE_LABELS)


def _samples(topic: str, records: list[dict[str, Any]], context: Context) -> list[Result]:
    samples: list[Result] = []
    sensor_id = topic
    base: dict[str, Any] = {}
    for record in records:
        base |= {label: record[label] for label in ("bt", "bu", "bv") if label in record}
        if isinstance(record.get("bn"), str):
            name = record["bn"].rstrip(":/")
            sensor_id = context.confine(name, otherwise=f"{topic}/{name}") if name else topic
            check_name(sensor_id, "the sensor's id")
        sample = Sample(sensor_id, time=_time(_sum(base.get("bt", 0), record.get("t", 0)), context.now))
        metric = record["n"] if isinstance(record.get("n"), str) else None
        sample.add(metric or "value", _value(record, base), record.get("u", base.get("bu")))
        samples.append(sample)
        if why := _omission(record):
            samples.append(Skipped(f"{metric or 'value'!r} {why}"))
    return samples


def _omission(record: dict[str, Any]) -> str | None:
    if "vd" in record:
        return "was left out: it is binary data"
    if not isinstance(record.get("v"), int | float | None):
        return "was left out: its v is not a number"
    return "has a sum, which was left out" if "s" in record else None


def _value(record: dict[str, Any], base: dict[str, Any]) -> object:
    if "v" in record:
        return _sum(base.get("bv", 0), record["v"])
    return record.get("vb", record.get("vs"))


def _sum(base: object, own: object) -> int | float | None:
    if not isinstance(base, int | float) or not isinstance(own, int | float):
        return None
    if isinstance(base, int) and isinstance(own, int):
        return base + own
    first, second = storable_number(base), storable_number(own)
    return None if first is None or second is None else storable_number(first + second)


def _time(seconds: int | float | None, now: int) -> int | None:
    if not seconds or abs(seconds) > 2**63:
        return None
    milliseconds = round(seconds * 1_000_000) // 1000  # 0.123 * 1000 can fall just short of 123
    return milliseconds if seconds >= _FIRST_ABSOLUTE_TIME else now + milliseconds


def _parse_cbor(payload: bytes) -> list[Any]:
    """The records with JSON's labels, or none if it is not a CBOR array of maps."""
    import cbor2

    if not _opens_cbor_pack(payload):  # a PNG also starts like an array
        return []
    if len(payload) > MAX_CBOR_BYTES:
        raise TooLarge(f"the payload is binary, and over the {MAX_CBOR_BYTES} bytes that SenML CBOR may be")
    # SenML uses one tag. The others would have the library compile patterns and expand shared values.
    tags: dict[int, Any] = defaultdict(lambda: _refuse_tag, {_DECIMAL_FRACTION_TAG: _decimal_fraction})
    try:
        records = cbor2.loads(payload.removeprefix(_SELF_DESCRIBED_CBOR), semantic_decoders=tags, max_depth=5)
    except cbor2.CBORError:
        return []
    if not all(isinstance(record, dict) for record in records):
        return []
    return [{_CBOR_LABELS.get(label, label): value for label, value in record.items()} for record in records]


def _decimal_fraction(parts: Any, immutable: bool) -> float:
    exponent, mantissa = parts
    return float(f"{mantissa:d}e{exponent:d}")


def _refuse_tag(value: object, immutable: bool) -> NoReturn:
    raise ValueError("SenML has no such tag")
