"""A chunk's row, to and from `Columns`. Many chunks are done at once, since each numpy call has its cost."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.chunks import integers, values
from gateway.hub.history.chunks.integers import Packed
from gateway.hub.history.columns import Columns

# More than a day's five minutes. SQL finds a character by counting up to it, so longer is slower.
MAX_READINGS = 360

_TYPES = {
    "first_ts": "INTEGER",
    "last_ts": "INTEGER",
    "count": "INTEGER",
    "last_count": "INTEGER",  # of its readings at `last_ts`
    "time_unit": "INTEGER",  # 1000 if all its times are whole seconds, otherwise 1
    **{"time_base": "INTEGER", "time_slope": "INTEGER", "time_low": "TEXT", "time_high": "TEXT"},
    **{"code_base": "INTEGER", "code_slope": "INTEGER", "code_low": "TEXT", "code_high": "TEXT"},
    "form": "INTEGER",  # the least
    "forms": "TEXT",  # how far each is above that, unless all are the same
    "scale": "INTEGER",
    "words": "BLOB",
    "first_unit": "TEXT",
    "units": "TEXT",  # a JSON array, unless all are the same
    "conversions": "TEXT",  # a JSON array, unless there is none
    "serials": "BLOB",  # a MessagePack array, unless all are 0
}
COLUMNS = ", ".join(_TYPES)
DEFINITION = ", ".join(f"{name} {kind}" for name, kind in _TYPES.items())

TS_SQL = f"CAST({integers.unpack_sql('time')} * time_unit AS INTEGER)"
UNIT_SQL = "iif(units IS NULL, first_unit, units ->> i)"
CONVERTED_SQL = "iif(conversions IS NULL, NULL, conversions ->> i)"


def pack(readings: Columns) -> list[tuple[Any, ...]]:
    """They must be in order. Each row has its group, and then the `COLUMNS`."""
    if not readings:
        return []
    chunks, ts = Runs.of_equal(readings.group).split(MAX_READINGS), readings.ts
    first, last = ts[chunks.starts], ts[chunks.ends - 1]
    time_unit = np.where(chunks.max(ts % 1000), 1, 1000)
    codes, forms, scale, words = values.encode(readings, chunks)
    form, first_unit = chunks.min(forms), readings.unit[chunks.starts]
    form_text, has_forms = integers.to_text(forms - chunks.spread(form)), chunks.max(forms) > form
    heads = readings.group[chunks.starts], first, last, chunks.counts, chunks.sum(ts == chunks.spread(last))
    columns = (
        *(column.tolist() for column in (*heads, time_unit)),
        *integers.pack(ts // chunks.spread(time_unit), chunks),
        *integers.pack(codes, chunks),
        form.tolist(),
        [form_text[chunk] if has else None for chunk, has in zip(chunks.slices(), has_forms, strict=True)],
        scale,
        words,
        first_unit.tolist(),
        _lists(readings.unit, readings.unit != chunks.spread(first_unit), chunks, _to_json),
        _lists(readings.converted, ~np.isnan(readings.converted), chunks, _to_json),
        _lists(readings.serial, readings.serial != 0, chunks, msgspec.msgpack.encode),
    )
    return list(zip(*columns, strict=True))


def unpack(rows: Sequence[Sequence[Any]]) -> Columns:
    if not rows:
        return Columns.of_rows([])
    group, _, _, count, _, time_unit, *columns = zip(*rows, strict=True)
    times, codes, (form, forms, scale, words, first_unit, *lists) = columns[:4], columns[4:8], columns[8:]
    chunks = Runs(np.array(count))
    ts = integers.unpack(Packed(*times), chunks) * chunks.spread(np.array(time_unit))
    all_forms = chunks.spread(np.array(form)) + integers.from_texts(forms, chunks)
    encoded = values.Encoded(integers.unpack(Packed(*codes), chunks), all_forms, scale, words)
    readings = Columns.with_no_notes(chunks.spread(np.array(group)), ts, *values.decode(encoded, chunks))

    if any(unit is not None for unit in first_unit):
        readings.unit[:] = chunks.spread(np.array(first_unit, object))
    arrays = readings.unit, readings.converted, readings.serial
    decoders: list[Callable[[Any], Any]] = [msgspec.json.decode, msgspec.json.decode, msgspec.msgpack.decode]
    for array, decode, encoded_lists in zip(arrays, decoders, lists, strict=True):
        if any(encoded_lists):
            for chunk, encoded_list in zip(chunks.slices(), encoded_lists, strict=True):
                if encoded_list:
                    array[chunk] = decode(encoded_list)
    return readings


def _lists(array: Array, is_unusual: Array, chunks: Runs, encode: Callable[[Any], object]) -> list[Any]:
    """All of a chunk's items if one of them is unusual, and otherwise None."""
    lists: list[object] = [None] * len(chunks.counts)
    for chunk in np.flatnonzero(chunks.max(is_unusual)).tolist():
        lists[chunk] = encode(array[chunks.starts[chunk] : chunks.ends[chunk]].tolist())
    return lists


def _to_json(items: list[Any]) -> str:
    return msgspec.json.encode(items).decode()
