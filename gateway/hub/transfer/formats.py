"""The two formats of an export."""

import csv
import io
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import msgspec

from gateway.hub.series.records import Record
from gateway.hub.transfer.cells import escape_name, escape_unit, escape_value

_EPOCH = datetime(1970, 1, 1)

_name = lru_cache(maxsize=16)(escape_name)
_unit = lru_cache(maxsize=16)(escape_unit)


class Format(NamedTuple):
    content_type: str
    header: bytes
    encode: Callable[[list[Record]], bytes]


def iso_time(ts: int) -> str:
    return (_EPOCH + timedelta(milliseconds=ts)).isoformat(timespec="milliseconds") + "Z"


def _encode_csv(records: list[Record]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        (
            iso_time(record.ts),  # a spreadsheet would save milliseconds back as 1.76E+12
            _name(record.sensor_id),
            _name(record.metric),
            escape_value(record.value) if isinstance(record.value, str) else record.value,
            record.unit and _unit(record.unit),
            record.repeat or None,
        )
        for record in records
    )
    return text.getvalue().encode()


FORMATS = {
    "csv": Format("text/csv; charset=utf-8", b"time,sensor_id,metric,value,unit,repeat\r\n", _encode_csv),
    "jsonl": Format("application/x-ndjson", b"", msgspec.json.Encoder().encode_lines),
}
