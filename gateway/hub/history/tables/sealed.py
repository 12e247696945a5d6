"""The five-minute rollups of readings that retention has taken. Any others are worked out when asked for.

Each starts as a row of `buckets`, which is larger than the readings that it stands for. So a whole day of
them is packed into `sealed_chunks`, with a chunk for each field of `Bucket`.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from gateway.hub.history import chunks
from gateway.hub.history.columns import Columns
from gateway.hub.history.layout import DAY, FINEST, SCALE, Span
from gateway.hub.history.tables.rollups import FIELDS, Bucket, add_to
from gateway.hub.history.tables.scans import IN_SPAN, fetch, is_within
from gateway.storage import Statement
from gateway.storage.statements import with_rows

_LEAST_TO_PACK = 12  # fewer are smaller as rows
_PACKED_FIELDS = Bucket._fields[2:]
_SUMS = ("total", "area")  # packed without their SCALE and rounding errors, which makes them short decimals

_ROWS = f"buckets WHERE {IN_SPAN} AND width = {FINEST} AND sealed"
_DAYS = f"series = ?1 AND day > ?2 - {DAY} AND day < ?3"
# These take a span, as in `scans`.
TIMES = f"""
    SELECT ts FROM {_ROWS}
    UNION ALL SELECT ts FROM sealed_fields WHERE {_DAYS} AND field = 'count' AND ts >= ?2 AND ts < ?3
"""
_DAYS_TO_PACK = f"""
    SELECT ts / {DAY} * {DAY} AS start FROM {_ROWS} GROUP BY start HAVING count(*) >= {_LEAST_TO_PACK}
    AND NOT EXISTS (SELECT 1 FROM sealed_chunks WHERE series = ?1 AND day = start)
"""


def read(file: sqlite3.Connection, *spans: Span) -> list[Bucket]:
    """Those that start in these spans of one series, in order. One can come in two parts."""
    rows = fetch(file, f"SELECT ?4, field, {chunks.COLUMNS} FROM sealed_chunks WHERE {_DAYS}", spans)
    packed: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    if rows:
        cells = chunks.unpack([(index, *row[2:]) for index, row in enumerate(rows)])
        cells = cells[is_within(cells, [spans[row[0]] for row in rows])]
        for index, ts, value in zip(cells.group.tolist(), cells.ts.tolist(), cells.values(), strict=True):
            field = rows[index][1]
            packed[ts][field] = float(value) / SCALE if field in _SUMS else value
    buckets = [Bucket(spans[0].series, ts, **fields) for ts, fields in packed.items()]
    buckets += (Bucket(*row) for span in spans for row in file.execute(f"SELECT {FIELDS} FROM {_ROWS}", span))
    return sorted(buckets, key=attrgetter("ts"))


def replace(days: Span, buckets: Sequence[Bucket]) -> list[Statement]:
    """All of those in some whole days."""
    deletions = (f"DELETE FROM {_ROWS}", f"DELETE FROM sealed_chunks WHERE {_DAYS}")
    return [*((deletion, days) for deletion in deletions), *add_to([FINEST], buckets)]


def days_to_pack(file: sqlite3.Connection, span: Span) -> list[Span]:
    return [Span(span.series, day, day + DAY) for (day,) in file.execute(_DAYS_TO_PACK, span)]


def pack(days: Sequence[Span], file: sqlite3.Connection) -> list[Statement]:
    statements: list[Statement] = []
    keys: list[tuple[int, int, str]] = []
    cells: list[tuple[int, int, Any]] = []
    for day in days:
        if not days_to_pack(file, day):  # another task has packed it since it was chosen
            continue
        buckets = read(file, day)
        if not all(math.isfinite((getattr(b, name) or 0) * SCALE * 2) for b in buckets for name in _SUMS):
            continue
        statements.append((f"DELETE FROM {_ROWS}", day))
        for field in _PACKED_FIELDS:
            for bucket in buckets:
                if (value := getattr(bucket, field)) is not None:
                    cells.append(
                        (len(keys), bucket.ts, float(f"{value * SCALE:.14g}") if field in _SUMS else value)
                    )
            keys.append((day.series, day.start, field))
    packed = chunks.pack(Columns.of(*zip(*cells, strict=True))) if cells else []
    rows = [(*keys[group], *row) for group, *row in packed]
    return statements + with_rows("INSERT OR IGNORE INTO sealed_chunks VALUES {rows}", rows)
