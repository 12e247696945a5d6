"""A series' history as segments: runs of readings, each told by how it starts, ends and goes between."""

import sqlite3
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from gateway.errors import OverLimit
from gateway.hub.history.arrays import Array, Runs, np, transformed
from gateway.hub.history.columns import Columns, Tail
from gateway.hub.history.layout import END_OF_TIME, FINEST, HOUR, SCALE, Span
from gateway.hub.history.tables import scans, sealed
from gateway.hub.history.tables.rollups import FIELDS, Bucket
from gateway.hub.series.calibration import Linear
from gateway.hub.series.readings import Value

MAX_SEGMENTS = 2_000_000

_HOURS = f"SELECT {FIELDS} FROM buckets WHERE {scans.IN_SPAN} AND width = {HOUR} ORDER BY ts"

# Says, for each segment but the last, whether it must not be joined with the next.
Apart = Callable[["Segments"], Array]


@dataclass(frozen=True, slots=True)
class Segments:
    """In order of time. A value is NaN where it is text, or where there is no number."""

    start: Array  # the time of its first reading
    end: Array  # and of its last
    first: Array
    last: Array
    text: Array  # its last value, if that is text
    min: Array
    max: Array
    mean: Array  # weighted by time, from start to end
    longest_gap: Array
    falls: Array
    has_text: Array
    in_text: Array  # for how long, where a sealed one also has numbers
    is_on_or_off: Array  # known to have only 0 and 1
    durations: Array  # as in `Bucket`

    @classmethod
    def of_readings(cls, readings: Columns) -> "Segments":
        ts, value, nothing = readings.ts, readings.numbers(), np.zeros(len(readings), np.int64)
        text = np.where(np.isnan(value), readings.word, np.array(None))
        return cls(
            ts,
            ts,
            value,
            value,
            text,
            value,
            value,
            value,
            nothing,
            nothing,
            np.isnan(value),
            nothing,
            (value == 0) | (value == 1),
            np.empty(len(ts), object),
        )

    @classmethod
    def of_buckets(cls, buckets: Sequence[Sequence[object]]) -> "Segments":
        """Each must say how its values went."""
        b = Bucket._make(zip(*buckets, strict=True) if buckets else [()] * len(Bucket._fields))
        ts, first_at, last_at, longest_gap, falls = (
            np.array(field, np.int64) for field in (b.ts, b.first_at, b.last_at, b.longest_gap, b.falls)
        )
        low, high, area, total, count = (np.array(f, float) for f in (b.min, b.max, b.area, b.total, b.count))
        first, last = (cls.of_readings(Columns.of(ts, b.ts, values)) for values in (b.first, b.last))  # type: ignore[arg-type]
        has_text = np.not_equal(np.array(b.text_order, object), np.array(None))
        is_on_or_off = np.array(b.is_whole, bool) & (low >= 0) & (high <= 1)
        durations, in_text = np.array(b.durations, object), np.zeros(len(ts), np.int64)
        for place in np.flatnonzero(has_text & (count > 0)).tolist():
            pairs = msgspec.json.decode(durations[place] or "[]")
            in_text[place] = sum(ms for value, ms in pairs if isinstance(value, str))
        length = last_at - first_at - in_text
        with np.errstate(all="ignore"):
            mean = np.clip(np.where(length > 0, area / length, total / count) * SCALE, low, high)
        ends = ts + first_at, ts + last_at, first.last, last.last, last.text
        return cls(*ends, low, high, mean, longest_gap, falls, has_text, in_text, is_on_or_off, durations)

    @classmethod
    def in_order(cls, *parts: "Segments") -> "Segments":
        joined = cls(*map(np.concatenate, zip(*(part._arrays for part in parts), strict=True)))
        return (
            joined[np.argsort(joined.start, kind="stable")] if np.any(np.diff(joined.start) < 0) else joined
        )

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: Array) -> "Segments":
        return Segments(*(array[chosen] for array in self._arrays))

    @property
    def _arrays(self) -> list[Array]:
        return [getattr(self, name) for name in self.__slots__]

    @property
    def hour(self) -> Array:
        return self.start // HOUR

    @property
    def gaps(self) -> Array:
        """From each to the next."""
        return np.maximum(self.start[1:] - self.end[:-1], 0)

    @property
    def is_constant(self) -> Array:
        return (self.falls == 0) & ~(self.min < self.max)

    def transformed(self, by: Linear) -> "Segments":
        numbers = self.first, self.last, self.min, self.max, self.mean
        first, last, low, high, mean = (transformed(each, by) for each in numbers)
        falls = self.falls
        if by.scale < 0:  # rises were not counted, so only its ends can show that it now falls
            low, high = high, low
            falls = np.where(self.has_text, falls, (first > low) | (last < high))
        return replace(self, first=first, last=last, min=low, max=high, mean=mean, falls=falls)

    def as_readings(self, *, by_mean: bool) -> tuple[Array, Array]:
        """Times and values. One of several readings stands as its first or its mean, and then its last."""
        ends = np.stack([self.mean if by_mean else self.first, self.last], axis=1)
        ends = np.where(np.isnan(ends), self.last[:, None], ends)
        values = np.where(np.isnan(ends), self.text[:, None], ends)
        is_kept = np.stack([self.start < self.end, np.ones(len(self), bool)], axis=1)
        return np.stack([self.start, self.end], axis=1)[is_kept], values[is_kept]

    def joined(self, apart: Array) -> "Segments":
        """Neighbours become one, unless they are `apart`."""
        if apart.all():
            return self
        runs = Runs.split_after(apart)
        firsts, lasts = runs.starts, runs.ends - 1
        gaps = np.append(np.where(apart, 0, self.gaps), 0)
        falls = np.append(~apart & ((self.first[1:] < self.last[:-1]) | (self.text[1:] != self.text[:-1])), 0)
        start, end, low, high = self.start[firsts], self.end[lasts], runs.min(self.min), runs.max(self.max)
        length = runs.spread(np.maximum(end - start, 1))
        with np.errstate(all="ignore"):
            mean = runs.sum(self.mean * ((self.end - self.start) / length) + self.last * (gaps / length))
        ends = start, end, self.first[firsts], self.last[lasts], self.text[lasts]
        gap = runs.max(np.maximum(self.longest_gap, gaps))
        return Segments(
            *ends,
            low,
            high,
            np.clip(mean, low, high),
            gap,
            runs.sum(self.falls + falls),
            runs.max(self.has_text),
            runs.sum(self.in_text),
            runs.min(self.is_on_or_off),
            self.durations[lasts],
        )


class SegmentReader:
    """Starts from whole hours, and reads more of only those that a caller cannot use whole."""

    def __init__(
        self, file: sqlite3.Connection, span: Span, tail: Tail, context: int, is_negated: bool = False
    ) -> None:
        """It also takes `context` hours that have readings on either side."""
        self._is_negated = is_negated
        self._file = file
        self._series = span.series
        self._apart: list[Apart] = []
        self.is_counter = False
        self._tail = Columns.in_order(Columns.of_tails([tail], [0]))
        series, start, end = span.widened_to(HOUR)
        rows = file.execute(f"{_HOURS} DESC LIMIT {context}", (series, -END_OF_TIME, start)).fetchall()[::-1]
        rows += file.execute(_HOURS, (series, start, end)).fetchall()
        rows += file.execute(f"{_HOURS} LIMIT {context}", (series, end, END_OF_TIME)).fetchall()

        ts, first_at = Bucket._fields.index("ts"), Bucket._fields.index("first_at")
        hours = Segments.of_buckets([row for row in rows if row[first_at] is not None])
        self.segments = self._signed(Segments.in_order(hours, Segments.of_readings(self._tail)))
        # A late reading leaves its hour to be read in full.
        overlapping = self.segments.hour[1:][self.segments.start[1:] < self.segments.end[:-1]]
        self._unusable = np.append(overlapping, [row[ts] // HOUR for row in rows if row[first_at] is None])

    def by_hour(self) -> Segments:
        if len(self._unusable):
            self.refine(self._unusable[:0])
        return self.segments.joined(np.diff(self.segments.hour) != 0) if self.segments else self.segments

    def refine(self, cuts: Array, hours: "Array | Sequence[int]" = (), apart: Apart | None = None) -> None:
        """Afterwards no segment has a cut inside it or mixes numbers with text, unless it is sealed.

        In the `hours`, by number, readings that this call or an earlier one holds `apart` are not joined.
        """
        self._apart += [apart] if apart else []
        old = self.segments
        is_cut = np.searchsorted(cuts, old.start, "right") != np.searchsorted(cuts, old.end, "right")
        is_mixed = old.has_text & (old.falls > 0)
        chosen = np.unique(np.concatenate([self._unusable, old.hour[is_cut | is_mixed], hours])).astype(
            np.int64
        )
        self._unusable = chosen[:0]
        if not len(chosen):
            return
        runs = Runs.split_after(np.diff(chosen) > 1)
        edges = (chosen[runs.starts] * HOUR).tolist(), ((chosen[runs.ends - 1] + 1) * HOUR).tolist()
        waiting = deque(Span(self._series, start, end) for start, end in zip(*edges, strict=True))
        parts: list[Segments] = []
        while waiting:
            page = scans.next_page(waiting, scans.READINGS + scans.SEALED, self._file)
            parts += self._read(page, cuts)
            if sum(map(len, parts)) > MAX_SEGMENTS:
                raise OverLimit(f"That takes over {MAX_SEGMENTS:,} readings of one series: ask for less time")
        # Where damage has lost an hour's readings, its rollup is all there is.
        is_replaced = np.isin(old.hour, np.concatenate([part.hour for part in parts]))
        self.segments = Segments.in_order(old[~is_replaced], *parts)

    def _read(self, spans: list[Span], cuts: Array) -> list[Segments]:
        stored = scans.read(self._file, spans)
        is_inside = (
            np.searchsorted([edge for span in spans for edge in span[1:]], self._tail.ts, "right") % 2 == 1
        )
        readings = Columns.in_order(stored.regrouped(stored.group * 0), self._tail[is_inside])
        raw = self._signed(Segments.of_readings(readings))
        if raw:
            piece = np.searchsorted(cuts, raw.start, "right")
            changes = (np.diff(raw.hour) != 0) | (np.diff(piece) != 0) | (raw.text[1:] != raw.text[:-1])
            raw = raw.joined(np.logical_or.reduce([changes, *(apart(raw) for apart in self._apart)]))
        buckets = [self._completed(bucket) for bucket in sealed.read(self._file, *spans)]
        return [self._signed(Segments.of_buckets(buckets)), raw] if buckets else [raw]

    def _signed(self, segments: Segments) -> Segments:
        return segments.transformed(Linear(-1)) if self._is_negated else segments

    def _completed(self, bucket: Bucket) -> Bucket:
        """One that format 1 sealed has only its sums, and stands as one reading."""
        if bucket.first_at is not None:
            return bucket
        value: Value | None = bucket.text
        if bucket.count:
            is_max = self.is_counter or bucket.min == bucket.max
            value = bucket.max if is_max else bucket.total / bucket.count * SCALE
        at = FINEST - 1 if self.is_counter else 0
        return bucket._replace(
            first_at=at, last_at=at, first=value, last=value, area=0, longest_gap=0, falls=0
        )


def upper_quartiles(values: Array, around: int, *, round_up: bool) -> Array:
    """For each, of those within `around` places of it. NaN counts as missing."""
    padded = np.pad(values.astype(float), around, constant_values=np.nan)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 2 * around + 1))
    known = np.convolve(~np.isnan(padded), np.ones(2 * around + 1, np.int64), "valid")
    return windows[np.arange(len(values)), (np.maximum(known - 1, 0) * 3 + 3 * round_up) // 4]
