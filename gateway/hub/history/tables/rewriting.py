"""Packing spans of readings anew, perhaps changed, and summing their rollups again.

This works on a reader's thread, and gives statements for one commit, as `Packer.rewrite` asks.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from gateway.hub.history import chunks
from gateway.hub.history.columns import Columns
from gateway.hub.history.layout import DAY, HOUR, Span
from gateway.hub.history.tables import scans, sealed
from gateway.hub.history.tables.rollups import Bucket, add_to, summarise
from gateway.hub.history.tables.scans import CHUNKS_IN_SPAN, IN_SPAN
from gateway.storage import Statement
from gateway.storage.statements import as_json, with_rows

# With them go any that lie within a millisecond at their ends, whose order could otherwise be lost.
_CHUNKS = f"""
    SELECT chunks.rowid, ?4, {chunks.COLUMNS}
    FROM (SELECT min(first_ts) AS first, max(last_ts) AS last FROM {CHUNKS_IN_SPAN})
    CROSS JOIN chunks ON series = ?1 AND last_ts BETWEEN first AND last AND first_ts >= first
    ORDER BY last_ts, first_ts, chunks.rowid
"""
_HOURS = f"buckets WHERE {IN_SPAN} AND width = {HOUR}"
_SUM_DAYS = f"""
    REPLACE INTO buckets (series, width, ts, count, min, max, total, text, text_order)
    SELECT series, {DAY}, day, count, min, max, total, (
        SELECT text FROM buckets WHERE series = ?1 AND width = {HOUR} AND ts = latest / 1000 / {HOUR} * {HOUR}
    ), latest FROM (
        SELECT series, ts / {DAY} * {DAY} AS day, sum(count) AS count, min(min) AS min, max(max) AS max,
            total(total) AS total, max(text_order) AS latest
        FROM {_HOURS} GROUP BY day
    ) WHERE count >= ifnull((SELECT count FROM buckets WHERE series = ?1 AND width = {DAY} AND ts = day), 0)
"""

Change = Callable[[Sequence[Bucket]], Iterable[Bucket]]  # of the sealed buckets in a span


def insert_chunks(readings: Columns, *, is_loose: bool = False) -> list[Statement]:
    """Their groups are series."""
    return with_rows(
        f"INSERT INTO chunks SELECT *, {is_loose:d} FROM (VALUES {{rows}})", chunks.pack(readings)
    )


class Rewrite:
    """A rewrite of at most one span for each series. The group of a reading is the index of its span."""

    def __init__(self, file: sqlite3.Connection, spans: Sequence[Span]) -> None:
        self._file = file
        self.spans = spans
        rows = scans.fetch(file, _CHUNKS, spans)
        self._chunk_ids = [row[0] for row in rows]
        packed = chunks.unpack([row[1:] for row in rows])
        is_within = scans.is_within(packed, spans)
        self._outside = packed[~is_within]
        points = Columns.of_rows(scans.fetch(file, scans.POINTS, spans))
        self.readings = Columns.in_order(packed[is_within], points)

    def repack(self, readings: Columns) -> list[Statement]:
        """Put these readings in place of the spans' own. The rollups are left as they are."""
        return [
            (
                "DELETE FROM chunks WHERE rowid IN (SELECT value FROM json_each(?))",
                (as_json(self._chunk_ids),),
            ),
            *((f"DELETE FROM points WHERE {IN_SPAN}", span) for span in self.spans),
            *insert_chunks(scans.with_series(Columns.in_order(self._outside, readings), self.spans)),
        ]

    def replace(self, readings: Columns, buckets: Sequence[Bucket]) -> list[Statement]:
        """Of its only span: these become its readings and sealed buckets, and its rollups follow."""
        (span,) = self.spans
        return self.repack(readings) + self.sum_again(
            readings, {0: span.widened_to(HOUR)}, {0: lambda _: buckets}
        )

    def mend_hours(self) -> list[Statement]:
        """Sum again the hours whose `first_at` and later fields a late reading has cleared."""
        hours = [span.widened_to(HOUR) for span in self.spans]
        query = f"SELECT ?4 FROM {_HOURS} AND first_at IS NULL LIMIT 1"
        return self.sum_again(self.readings, {g: hours[g] for (g,) in scans.fetch(self._file, query, hours)})

    def sum_again(
        self,
        readings: Columns,
        hours: dict[int, Span],
        changes: Mapping[int, Change] | None = None,
    ) -> list[Statement]:
        """Sum the given `hours` of each group again, and their days. `readings` stand in for the spans' own.

        A group whose values have changed must be in `changes`, which gives its new sealed buckets.
        In any other, a rollup that counts more than its parts is kept: it remembers what damage has lost.
        """
        inside = defaultdict(list)
        for bucket in summarise(readings, HOUR) if hours else ():
            inside[bucket.series].append(bucket)

        before: list[Statement] = []
        buckets: list[Bucket] = []
        for group, whole in hours.items():
            span, change = self.spans[group], changes.get(group) if changes else None
            old = parts = sealed.read(self._file, days := whole.widened_to(DAY))
            if change:
                parts = [b for b in old if not span.start <= b.ts < span.end]
                parts += change([b for b in old if span.start <= b.ts < span.end])
                if (parts := sorted(parts, key=_first_time)) != old:
                    before += sealed.replace(days, parts)
            parts = [*parts, *self._read(whole._replace(end=span.start)), *inside[group]]
            parts += self._read(whole._replace(start=span.end))
            parts = [
                part._replace(series=span.series) for part in parts if whole.start <= part.ts < whole.end
            ]
            if change:
                before.append((f"DELETE FROM {_HOURS}", whole))
                before.append((f"DELETE FROM buckets WHERE {IN_SPAN} AND width = {DAY}", days))
            else:
                parts = self._unless_stored_is_fuller(parts, whole)
                replaced = as_json({part.ts // HOUR * HOUR for part in parts})
                query = f"DELETE FROM {_HOURS} AND ts IN (SELECT value FROM json_each(?4))"
                before.append((query, (*whole, replaced)))
            buckets += sorted(parts, key=_first_time)
        return (
            before + add_to([HOUR], buckets) + [(_SUM_DAYS, span.widened_to(DAY)) for span in hours.values()]
        )

    def _read(self, span: Span) -> list[Bucket]:
        return [bucket for page in scans.read_pages(self._file, span) for bucket in summarise(page, HOUR)]

    def _unless_stored_is_fuller(self, parts: list[Bucket], hours: Span) -> list[Bucket]:
        missing = Counter(dict(self._file.execute(f"SELECT ts, count FROM {_HOURS}", hours)))
        for part in parts:
            missing[part.ts // HOUR * HOUR] -= part.count
        return [part for part in parts if missing[part.ts // HOUR * HOUR] <= 0]


def _first_time(bucket: Bucket) -> int:
    return bucket.ts + (bucket.first_at or 0)
