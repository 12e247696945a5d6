"""One series over a range of time, in no more points than were asked for."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, starmap
from operator import attrgetter

from msgspec import Struct

from gateway.hub.history.arrays import np
from gateway.hub.history.columns import Columns, Tail
from gateway.hub.history.layout import DAY, FINEST, HOUR, SCALE, WIDTHS, Span
from gateway.hub.history.tables import scans, sealed
from gateway.hub.history.tables.rollups import Bucket, summarise
from gateway.hub.history.tables.scans import CHUNKS_IN_SPAN, IN_SPAN
from gateway.hub.history.timelines import Timeline
from gateway.hub.history.timelines.steps import Periods
from gateway.hub.series.calibration import Linear
from gateway.hub.series.catalog import Kind
from gateway.hub.series.readings import Value

# A step is a whole number of a rollup's width, once it is this long.
_LEAST_STEP = {DAY: 4 * DAY, HOUR: 2 * HOUR, FINEST: FINEST}
# The same for a series of which unpacking costs more than reading the finest rollups would, were they stored.
_LEAST_STEP_IF_FAST = _LEAST_STEP | {HOUR: HOUR // 2}
_FAST_PERIOD = 6_000


class SeriesName(Struct, rename="camel", forbid_unknown_fields=True):
    sensor_id: str
    metric: str = "value"


class Point(Struct):
    ts: int
    value: Value


class Summary(Struct, omit_defaults=True):
    """The numbers from `ts` for one step, and the last text."""

    ts: int
    count: int
    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    text: str | None = None
    average: float | None = None  # weighted by time
    last: float | None = None  # which holds from then on


class SeriesHistory(Struct, rename="camel"):
    sensor_id: str
    metric: str
    unit: str | None
    kind: Kind
    step: int  # in milliseconds; 0 if the points are the readings themselves
    points: list[Point] | list[Summary]


# These take a span, as in `scans`.
_AT_LEAST = f"""
    SELECT (SELECT count(*) FROM (SELECT 1 FROM points WHERE {IN_SPAN} LIMIT ?4)) + (
        SELECT total(count)
        FROM (SELECT count FROM {CHUNKS_IN_SPAN} AND first_ts >= ?2 AND last_ts < ?3 LIMIT ?4)
    )
"""
_IN_HOURS = f"SELECT total(count) FROM buckets WHERE {IN_SPAN} AND width = {HOUR}"
_FIRST_TIME = f"""
    SELECT min(ts) FROM (
        SELECT min(ts) AS ts FROM points WHERE {IN_SPAN}
        UNION ALL SELECT * FROM (SELECT first_ts FROM {CHUNKS_IN_SPAN} LIMIT 1)
        UNION ALL SELECT * FROM ({sealed.TIMES} LIMIT 1)
        UNION ALL SELECT min(ts) FROM buckets WHERE {IN_SPAN} AND width = {FINEST}
    )
"""
# The last text is the greatest once its order, padded to 20 digits, stands before it.
# It is cut as a blob, because `substr` would end a text at a NUL.
_STEPS = f"""
    SELECT series, ?5 + (ts - ?5) / ?6 * ?6, sum(count), min(min), max(max), total(total),
        CAST(substr(CAST(max(printf('%020d', text_order) || text) AS BLOB), 21) AS TEXT), max(text_order)
    FROM buckets WHERE {IN_SPAN} AND width = ?4 GROUP BY 2
"""


def read_history(
    file: sqlite3.Connection, span: Span, tail: Tail, points: int
) -> tuple[int, list[Point] | list[Summary]]:
    """The step and the points. Call inside a transaction, so that no reading moves between two queries."""
    unpacked = Columns.in_order(Columns.of_tails([tail], [0]))
    if not span.start:
        firsts = [_first_time(file, span), min(tail[::3], default=None), span.end - 1]
        span = span._replace(start=min(ts for ts in firsts if ts is not None) // FINEST * FINEST)
    _, start, end = span

    readings = None
    recent = unpacked[(unpacked.ts >= start) & (unpacked.ts < end)]
    if file.execute(_AT_LEAST, (*span, points + 1)).fetchone()[0] + len(recent) <= points:
        readings = Columns.in_order(scans.read(file, [span]), recent)
    is_dense = readings is None or len(readings) > points
    ideal = -(-(end - start) // points)
    only_rollups = (not is_dense or ideal < FINEST) and _has_lost_readings(file, span)
    if only_rollups:  # there are no readings left to make exact edges with
        _, start, end = span = span.widened_to(FINEST)
        recent = unpacked[(unpacked.ts >= start) & (unpacked.ts < end)]
    elif readings is not None and not is_dense:
        return 0, list(map(Point, readings.ts.tolist(), readings.values()))

    widths = _widths_for(file, span, max(ideal, FINEST) if only_rollups else ideal)
    grain = widths[0] if widths else 1
    origin = start // grain * grain
    step = -(-(end - origin) // (points * grain)) * grain
    if readings is not None and not _has_lost_readings(file, span):
        buckets = summarise(readings, step, origin, brief=True)
    else:
        stored = _stored_buckets(file, _widened_over_nothing(file, span, grain), widths[:-1], step, origin)
        buckets = [*stored, *summarise(recent, step, origin, brief=True)]
    buckets.sort(key=_start_of)
    return step, [_join(ts, parts) for ts, parts in groupby(buckets, _start_of)]


def calibrate(history: SeriesHistory, transform: Linear | None) -> None:
    if transform is None:
        return
    for point in history.points:
        if isinstance(point, Point):
            point.value = point.value if isinstance(point.value, str) else transform(point.value)
        elif point.min is not None and point.max is not None and point.mean is not None:
            point.min, point.mean, point.max = sorted(map(transform, (point.min, point.mean, point.max)))


def add_averages(history: SeriesHistory, timeline: Timeline, start: int, end: int) -> None:
    summaries = [point for point in history.points if isinstance(point, Summary) and point.count]
    if not summaries:
        return
    starts = np.array([summary.ts for summary in summaries])
    firsts, lasts = starts.clip(start, end), (starts + history.step).clip(start, end)
    edges = np.unique([firsts, lasts])
    steps, segments = timeline.numbers(edges)
    averages = np.append(Periods(edges, steps).averages(), np.nan)[np.searchsorted(edges, firsts)]
    ends = np.append(np.nan, segments.last)[np.searchsorted(segments.start, lasts)]
    for summary, average, last in zip(summaries, averages.tolist(), ends.tolist(), strict=True):
        summary.average = float(f"{average:.12g}") if math.isfinite(average) else summary.mean
        summary.last = None if math.isnan(last) else last


_start_of = attrgetter("ts")


def _stored_buckets(
    file: sqlite3.Connection, span: Span, widths: tuple[int, ...], step: int, origin: int
) -> Iterator[Bucket]:
    """A step can come in several parts."""
    for width, part in _parts(span, widths):
        if width:
            yield from starmap(Bucket, file.execute(_STEPS, (*part, width, origin, step)))
            continue
        for page in scans.read_pages(file, part):
            yield from summarise(page, step, origin, brief=True)
        for whole in sealed.read(file, part._replace(end=part.end - FINEST + 1)):
            yield whole._replace(ts=origin + (whole.ts - origin) // step * step)


def _first_time(file: sqlite3.Connection, span: Span) -> int | None:
    """Of what is stored in it. It may be earlier, where a chunk reaches into it."""
    first: int | None = file.execute(_FIRST_TIME, span).fetchone()[0]
    return first


def _has_lost_readings(file: sqlite3.Connection, span: Span) -> bool:
    return bool(file.execute(f"{sealed.TIMES} LIMIT 1", span.widened_to(FINEST)).fetchone())


def _widths_for(file: sqlite3.Connection, span: Span, ideal_step: int) -> tuple[int, ...]:
    """The widest rollup of which a whole number comes close to the step, and all finer ones."""
    least = _LEAST_STEP
    if _LEAST_STEP_IF_FAST[HOUR] <= ideal_step < _LEAST_STEP[HOUR]:
        (count,) = file.execute(_IN_HOURS, span).fetchone()
        least = _LEAST_STEP_IF_FAST if count * _FAST_PERIOD > span.end - span.start else least
    for index, width in enumerate(WIDTHS):
        if ideal_step % width == 0 or ideal_step >= least[width]:
            return WIDTHS[index:]
    return ()


def _widened_over_nothing(file: sqlite3.Connection, span: Span, width: int) -> Span:
    """Where nothing lies just outside, a whole rollup serves for the edge, as for a range that ends now."""
    series, start, end = span.widened_to(width)
    if _first_time(file, Span(series, start, span.start)) is not None:
        start = span.start
    cut_bucket = Span(series, span.end, span.end)
    if _first_time(file, Span(series, span.end, end)) is not None or _has_lost_readings(file, cut_bucket):
        end = span.end
    return Span(series, start, end)


def _parts(span: Span, widths: tuple[int, ...]) -> Iterator[tuple[int, Span]]:
    """Cover it exactly: wide rollups in the middle, finer ones further out, and readings as the width 0."""
    series, start, end = span
    if start >= end:
        return
    if not widths:
        yield 0, span
        return
    width, finer = widths[0], widths[1:]
    first, last = -(-start // width) * width, end // width * width
    if first >= last:
        yield from _parts(span, finer)
    else:
        yield from _parts(Span(series, start, first), finer)
        yield width, Span(series, first, last)
        yield from _parts(Span(series, last, end), finer)


def _join(ts: int, parts: Iterable[Bucket]) -> Summary:
    summary, total, text_order = Summary(ts, 0), 0.0, 0
    for part in parts:
        if part.min is not None and part.max is not None:
            summary.count, total = summary.count + part.count, total + part.total
            summary.min = part.min if summary.min is None else min(summary.min, part.min)
            summary.max = part.max if summary.max is None else max(summary.max, part.max)
            summary.mean = total / summary.count * SCALE
        if part.text_order is not None and part.text_order >= text_order:
            summary.text, text_order = part.text, part.text_order
    return summary
