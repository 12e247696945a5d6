"""How much a counter grew, and when.

It grows evenly from one reading to the next. What a fall or a leap means depends on how much it usually
grows in an hour, around that time.
"""

from collections.abc import Sequence
from functools import partial

from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.layout import HOUR
from gateway.hub.history.timelines.holding import HOURS_AROUND, where_it_changes
from gateway.hub.history.timelines.replacements import Replacement
from gateway.hub.history.timelines.segments import SegmentReader, Segments, upper_quartiles
from gateway.hub.history.timelines.steps import Steps

CONTEXT_HOURS = 200  # on either side of a range, and so the longest glitch that is always seen as one

_SMALL_SHARE = 0.1  # of its level, for a step back
# In usual growths: the most that is likely, and the most that is possible.
_LIKELY = 10
_POSSIBLE = 1_000
_LEAST_LEAP = 0.01  # of its level: a new meter hardly starts so close to the old one
_LIKE_ITS_NEIGHBOUR = 50  # a rise up to so many times the one beside it is part of a spell of heavy use

_HOURS_BACKWARDS = 3  # in a row, which make it a net meter
_NET_HOURS = 96  # on either side of those
_MOST_BACKWARDS = 100  # in usual growths


def growth(reader: SegmentReader, cuts: Array, replacements: Sequence[Replacement] = ()) -> Steps:
    """Each step's value is the growth in each of its milliseconds."""
    hours = reader.by_hour()
    if not (hours := hours[~np.isnan(hours.max)]):
        return Steps(hours.start, hours.end, hours.mean)
    with np.errstate(all="ignore"):
        grown = np.diff(hours.last, prepend=hours.first[0]) / _in_hours(
            np.diff(hours.end, prepend=hours.start[0])
        )
        is_usual = (grown > 0) & (np.append(hours.first[0], hours.last[:-1]) != 0)  # not the end of a glitch
        if 3 <= len(known := np.sort(grown[is_usual])) <= 4:  # of so few, a leap would be the upper quartile
            is_usual &= grown <= _POSSIBLE * known[-2]
        usual = upper_quartiles(np.where(is_usual, grown, np.nan), HOURS_AROUND, round_up=True)
        spread = hours.max - hours.min
        has_fall = (hours.falls > 0) & ~_is_small(spread, hours.max, usual)
        has_fall[1:] |= ~_is_small(hours.last[:-1] - hours.first[1:], hours.last[:-1], usual[1:])
        # A glitch is told by the readings on either side of it.
        is_near_fall = has_fall | np.roll(has_fall, 1) | np.roll(has_fall, -1)
        reader.refine(cuts, hours.hour[is_near_fall], _around_falls)
        reader.refine(cuts, hours.hour[spread > _LIKELY * usual], where_it_changes)

        ts, values = _readings_that_count(reader, cuts, replacements)
        usual = usual[np.searchsorted(hours.hour, ts // HOUR).clip(max=len(hours) - 1)]
        meter = np.searchsorted(sorted(each.start for each in replacements), ts, "right")
        meters = Runs.of_equal(meter).slices()
        is_true = np.concatenate([_without_glitches(ts[run], values[run], usual[run]) for run in meters])
        ts, values, usual, meter = (array[is_true] for array in (ts, values, usual, meter))
        is_replaced = np.diff(meter) > 0
        is_net = _is_net(hours, ts, values, usual) & ~is_replaced
        return _spread_out(ts, _increases(ts, values, usual, is_replaced, is_net))


def _readings_that_count(
    reader: SegmentReader, cuts: Array, replacements: Sequence[Replacement]
) -> tuple[Array, Array]:
    """While an old meter and its replacement both reported, those of the replacement."""
    for each in replacements:
        hours = reader.segments.hour
        shared = hours[(hours >= each.start // HOUR) & (hours <= max(each.start, each.end) // HOUR)]
        reader.refine(cuts, shared, partial(_between_meters, each))
    ts, values = _readings(reader.segments)
    for each in replacements:
        if not (is_old := each.is_of_old_meter(ts, values)).all():
            ts, values = ts[~is_old], values[~is_old]
    return ts, values


def _between_meters(replacement: Replacement, raw: Segments) -> Array:
    return np.diff(raw.start >= replacement.start) | np.diff(replacement.is_of_old_meter(raw.start, raw.last))


def _around_falls(raw: Segments) -> Array:
    """Each fall, and the changes next to it. One may also lie just outside the hour."""
    steps = np.diff(raw.last)
    changes, apart = np.flatnonzero(steps), np.zeros(len(steps), bool)
    is_fall = ~(steps[changes] > 0)
    is_edge = np.diff(raw.hour[changes], prepend=-1, append=-1) != 0
    apart[changes] = is_fall | np.roll(is_fall, 1) | np.roll(is_fall, -1) | is_edge[1:] | is_edge[:-1]
    return apart


def _readings(segments: Segments) -> tuple[Array, Array]:
    """Enough of them to stand for each segment: its first and last, and if it falls, its most and least."""
    middle, falls = (segments.start + segments.end) // 2, segments.falls > 0
    ts = np.stack([segments.start, middle, middle, segments.end], axis=1).ravel()
    values = np.stack([segments.first, segments.max, segments.min, segments.last], axis=1).ravel()
    is_one = (segments.start == segments.end) & segments.is_constant
    is_needed = np.stack([~is_one, falls, falls, np.ones_like(falls)], axis=1).ravel() & ~np.isnan(values)
    return np.maximum.accumulate(ts[is_needed]), values[is_needed]


def _in_hours(milliseconds: Array) -> Array:
    """At least one, since growth comes in bursts."""
    return np.maximum(milliseconds / HOUR, 1)


def _is_small(fall: Array, level: Array, usual: Array) -> Array:
    return (fall <= _SMALL_SHARE * abs(level)) & ~(fall > _LIKELY * usual)


def _large_falls(values: Array, usual: Array) -> Array:
    """For each reading but the first."""
    return ~_is_small(-np.diff(values), values[:-1], usual[1:])


def _without_glitches(ts: Array, values: Array, usual: Array) -> Array:
    """A glitch is a spike, or a drop from which it comes back in one step, soon or by an unlikely leap."""
    is_true, rises = np.ones(len(ts), bool), np.flatnonzero(np.diff(values) > 0) + 1
    for low in (np.flatnonzero(_large_falls(values, usual)) + 1).tolist():
        if not is_true[low]:
            continue
        level, place = values[low - 1], np.searchsorted(rises, low)
        if place < len(rises) and _is_small(level - values[back := rises[place]], level, usual[low]):
            is_leap = values[back] - values[back - 1] > _LIKELY * usual[back] * _in_hours(
                ts[back] - ts[back - 1]
            )
            if is_leap or ts[back - 1] - ts[low] < HOUR:
                is_true[low:back] = False
                continue
        top = low - 1
        while top and values[top - 1] == level:
            top -= 1
        if top and is_true[top - 1] and 0 < values[top - 1] <= values[low] and ts[low - 1] - ts[top] < HOUR:
            is_true[top:low] = False
    return is_true


def _is_net(hours: Segments, ts: Array, values: Array, usual: Array) -> Array:
    """For each step, whether it is a net meter's, which runs backwards while power is exported."""
    sinks = (np.diff(hours.hour) == 1) & (hours.max[1:] <= hours.last[:-1]) & (np.diff(hours.last) < 0)
    sinks &= (hours.last[1:] == hours.min[1:]) & (hours.last[1:] != 0)
    in_a_row = np.convolve(np.append(sinks, False), np.ones(_HOURS_BACKWARDS))[: len(sinks)]
    backwards = hours.start[1:][in_a_row == _HOURS_BACKWARDS]
    near = Steps.of_times(backwards - _NET_HOURS * HOUR, backwards + _NET_HOURS * HOUR)
    steps, expected = np.diff(values), usual[1:] * _in_hours(np.diff(ts))
    is_reset = (abs(values[1:]) < abs(values[:-1]) / 2) & (-steps > _LIKELY * expected)
    return ~np.isnan(near.at(ts[1:])) & (steps < 0) & ~(-steps > _MOST_BACKWARDS * expected) & ~is_reset


def _leaps(ts: Array, values: Array, expected: Array, has_fallen: Array) -> Array:
    """To a new meter's level. A car's charger, mostly idle, also grows far beyond the usual."""
    steps = np.diff(values)
    rises = np.flatnonzero(steps > 0)
    padded, beside = np.pad(steps[rises], 1), np.zeros(len(steps))
    beside[rises] = np.maximum(padded[:-2], padded[2:])
    # Several wrong readings in a row may rise too, but it is soon back from those, and not by a reset.
    returns = ts[:-1][has_fallen & (values[1:] > _LIKELY * expected)]
    is_undone = np.searchsorted(returns, ts[1:]) < np.searchsorted(returns, ts[1:] + HOUR, "right")
    is_heavy_use = (steps <= _LIKE_ITS_NEIGHBOUR * beside) | (steps <= _LEAST_LEAP * abs(values[:-1]))
    return (steps > _POSSIBLE * expected) & (is_undone | ~is_heavy_use)


def _increases(ts: Array, values: Array, usual: Array, is_replaced: Array, is_net: Array) -> Array:
    """From each reading to the next. A replacement that goes on from the same level is the same meter."""
    expected = usual[1:] * _in_hours(np.diff(ts))
    has_fallen = _large_falls(values, usual)
    has_leapt = _leaps(ts, values, expected, has_fallen)
    steps, most = np.diff(values), np.fmax(_SMALL_SHARE * abs(values[:-1]), 2 * usual[1:])
    is_replaced = is_replaced & ~((steps >= 0) & (steps <= np.minimum(_LIKELY * expected, most)))
    has_fallen, has_leapt = has_fallen & ~is_replaced, has_leapt | is_replaced
    highest = values.copy()  # so far, so that making up for a small step back adds nothing
    for run in Runs.split_after(has_fallen | has_leapt | is_net).slices():
        np.maximum.accumulate(values[run], out=highest[run])
    # After a reset it has grown from zero. A new meter may start anywhere.
    after = values[1:]
    is_reset = has_fallen & (after >= 0) & (after <= values[:-1] / 2) & ~(after > _LIKELY * expected)
    return np.select(
        [is_net, is_reset, has_fallen | has_leapt], [after - highest[:-1], after, 0], np.diff(highest)
    )


def _spread_out(ts: Array, increases: Array) -> Steps:
    """Growth between readings of one millisecond counts with the time before, or else with the time after."""
    times, index = np.unique(ts, return_inverse=True)
    if len(times) == 1:
        times = np.append(times, times[0] + 1)[: 1 + bool(increases.any())]
    if len(times) < 2:
        return Steps(times[:0], times[:0], increases[:0])
    grown = np.bincount((index[1:] - 1).clip(0), increases, len(times) - 1)
    return Steps(times[:-1], times[1:], grown / np.diff(times))
