"""Summing readings into buckets, and adding those to the stored ones."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.columns import LARGEST_INTEGER, Columns
from gateway.hub.history.layout import DAY, FINEST, SCALE
from gateway.hub.series.readings import Value
from gateway.storage import Statement
from gateway.storage.statements import as_json, with_rows

_MAX_STATES = 12


class Bucket(NamedTuple):
    """The readings of one series from `ts` for some width, in its unit."""

    series: int
    ts: int
    count: int = 0  # type: ignore[assignment]  # this and the next three are of its numbers
    min: int | float | None = None
    max: int | float | None = None
    total: float = 0.0  # divided by SCALE
    text: str | None = None  # the last
    text_order: int | None = None  # 1000 times its time, and less for one that another followed in that ms

    # How its values went, for statistics over time. None of it depends on a neighbour, or on what the series
    # measures. A day has none of it, and a late reading takes it away until the bucket is summed again.
    first_at: int | None = None  # in milliseconds from `ts`
    first: Value | None = None
    last_at: int | None = None
    last: Value | None = None
    area: float | None = None  # each number times the milliseconds to the next reading, divided by SCALE
    longest_gap: int | None = None
    falls: int | None = None  # how often a value fell, or changed to or from a text
    is_whole: int | None = None  # 1 if all are whole numbers, so that `area` tells how long one was on
    durations: str | None = None  # in a sealed bucket of several states: JSON pairs of value and milliseconds


FIELDS = ", ".join(Bucket._fields)

_GAP = "excluded.first_at - last_at"
_LAST_NUMBER = "iif(typeof(last) = 'text', NULL, last)"
_FALLS_AT_JOIN = """
    iif('text' IN (typeof(last), typeof(excluded.first)), excluded.first != last, excluded.first < last)
"""
_JOINED = {
    "first_at": "first_at",
    "first": "first",
    "last_at": "excluded.last_at",
    "last": "excluded.last",
    "area": f"area + excluded.area + ifnull({_LAST_NUMBER} / {SCALE}, 0) * ({_GAP})",
    "longest_gap": f"max(longest_gap, excluded.longest_gap, {_GAP})",
    "falls": f"falls + excluded.falls + {_FALLS_AT_JOIN}",
    "is_whole": "is_whole AND excluded.is_whole",
    "durations": "NULL",
}
_HOW_IT_WENT = ", ".join(
    f"iif(width < {DAY}, {name}{' + ts % width' * name.endswith('_at')}, NULL)" for name in _JOINED
)
_ADD = f"""
    WITH part ({FIELDS}) AS (VALUES {{rows}}), widths (width) AS (VALUES {{widths}})
    INSERT INTO buckets (width, sealed, {FIELDS})
    SELECT width, width = {FINEST}, series, ts / width * width, count, min, max, total, text, text_order,
        {_HOW_IT_WENT}
    FROM part CROSS JOIN widths WHERE true
    ON CONFLICT DO UPDATE SET
        count = count + excluded.count,
        total = total + excluded.total,
        min = coalesce(min(min, excluded.min), min, excluded.min),
        max = coalesce(max(max, excluded.max), max, excluded.max),
        text = iif(excluded.text_order >= coalesce(text_order, 0), excluded.text, text),
        text_order = iif(excluded.text_order >= coalesce(text_order, 0), excluded.text_order, text_order),
        {", ".join(f"{name} = iif({_GAP} >= 0, {joined}, NULL)" for name, joined in _JOINED.items())}
"""


def add_to(widths: Sequence[int], buckets: Sequence[Bucket]) -> list[Statement]:
    """Each must be no wider than those. At the finest width they are sealed, as only those are stored."""
    return with_rows(_ADD.replace("{widths}", ", ".join(f"({width})" for width in widths)), buckets)


def summarise(readings: Columns, width: int, origin: int = 0, *, brief: bool = False) -> list[Bucket]:
    """They must be in order. Each bucket's `series` is its readings' group.

    A `brief` one does not say how its values went.
    """
    if not readings:
        return []
    ts, numbers = readings.ts, readings.numbers()
    slots = (ts - origin) // width
    runs, is_text = Runs.of_equal(readings.group, slots), np.isnan(numbers)
    starts, firsts, lasts = slots[runs.starts] * width + origin, runs.starts, runs.ends - 1
    shares = np.where(is_text, 0, numbers / SCALE)
    last_text = runs.last_where(is_text)
    sums = (
        readings.group[firsts].tolist(),
        starts.tolist(),
        runs.sum(~is_text).tolist(),
        _values_at(readings, _extreme(readings, numbers, runs, -1)),
        _values_at(readings, _extreme(readings, numbers, runs, 1)),
        runs.sum(shares).tolist(),
        _values_at(readings, last_text),
        np.where(last_text < 0, np.array(None), ts[last_text] * 1000 + 999).tolist(),
    )
    if brief:
        return list(map(Bucket, *sums))
    gaps = _gaps(readings, runs)
    fields = (
        *sums,
        (ts[firsts] - starts).tolist(),
        _values_at(readings, firsts),
        (ts[lasts] - starts).tolist(),
        _values_at(readings, lasts),
        runs.sum(shares * gaps if width <= DAY else 0 * shares).tolist(),
        runs.max(gaps).tolist(),
        runs.sum(_falls(readings, numbers) & (runs.positions > 0)).tolist(),
        runs.min(numbers == np.rint(numbers)).astype(int).tolist(),
    )
    return list(map(Bucket, *fields))


def summarise_for_sealing(readings: Columns) -> list[Bucket]:
    """A wider bucket can leave its durations to the readings. These are all that will be left of them."""
    buckets = summarise(readings, FINEST)
    if not buckets:
        return []
    runs = Runs.of_equal(readings.group, readings.ts // FINEST)
    values, gaps, series = readings.values(), _gaps(readings, runs).tolist(), Runs.of_equal(readings.group)
    has_states = series.spread(np.array([len(set(values[run])) <= _MAX_STATES for run in series.slices()]))
    for index, run in enumerate(runs.slices()):
        if (has_states[run.start] or buckets[index].text is not None) and len(set(values[run])) > 1:
            durations: Counter[Value] = Counter()
            for value, gap in zip(values[run], gaps[run], strict=True):
                durations[value] += gap
            # Text first: a gauge must know for how long it had no number.
            kept = sorted(durations.most_common(), key=lambda pair: not isinstance(pair[0], str))
            buckets[index] = buckets[index]._replace(durations=as_json(kept[:_MAX_STATES]))
    return buckets


def _gaps(readings: Columns, runs: Runs) -> Array:
    """From each to the next in its run."""
    gaps = np.diff(readings.ts, append=0)
    gaps[runs.ends - 1] = 0
    return gaps


def _falls(readings: Columns, numbers: Array) -> Array:
    falls, is_text = numbers < np.roll(numbers, 1), np.isnan(numbers)
    if is_text.any():
        falls |= (is_text | np.roll(is_text, 1)) & (readings.word != np.roll(readings.word, 1))
    return falls


def _extreme(readings: Columns, numbers: Array, runs: Runs, sign: int) -> Array:
    """The index of each run's greatest number, or for the sign -1 its least."""
    extremes = runs.max(numbers) if sign > 0 else runs.min(numbers)
    is_extreme = numbers == runs.spread(extremes)
    # As floats, large integers equal their neighbours.
    if readings.is_int.any() and (is_large := readings.is_large_int & is_extreme).any():
        excess = np.where(is_extreme, 0.0, np.nan)
        excess[is_large] = [sign * (exact - int(float(exact))) for exact in readings.word[is_large]]
        is_extreme = excess == runs.spread(runs.max(excess))
    return runs.last_where(is_extreme)


def _values_at(readings: Columns, indexes: Array) -> list[Any]:
    """None for -1."""
    if (is_missing := indexes < 0).all():
        return [None] * len(indexes)
    return [
        None if missing else float(value) if type(value) is int and value > LARGEST_INTEGER else value
        for value, missing in zip(readings[indexes].values(), is_missing.tolist(), strict=True)
    ]
