"""A gauge or a state holds its value until the next reading."""

import msgspec

from gateway.errors import OverLimit
from gateway.hub.history.arrays import Array, np
from gateway.hub.history.layout import END_OF_TIME
from gateway.hub.history.timelines.segments import Apart, SegmentReader, Segments, upper_quartiles
from gateway.hub.history.timelines.steps import Steps
from gateway.hub.series.readings import Value

MAX_STATES = 1_000

# A gauge's gap is an outage if it is longer than both of these.
LEAST_OUTAGE_MS = 30 * 60_000
USUAL_GAPS_IN_AN_OUTAGE = 6
HOURS_AROUND = 24  # that have readings, and say what is usual
_BURST_MS = 10_000  # readings within this are one report


def held(segments: Segments, now: int, lasts: "Array | None" = None) -> Steps:
    """`lasts` says for how long each one's last value may hold."""
    next_start = np.append(segments.start[1:], now)[: len(segments)]
    end = np.minimum(segments.end, next_start).clip(segments.start)
    until = next_start if lasts is None else np.minimum(next_start, end + lasts)
    columns = (segments.start, end), (end - segments.in_text, until), (segments.mean, segments.last)
    return Steps(*(np.stack(pair, axis=1).ravel() for pair in columns)).known()


def usual_and_longest_gaps(hours: Segments, allowed_gap: int) -> tuple[Array, Array]:
    """Around each hour. A longer gap is an outage."""
    before = np.append(np.nan, hours.gaps)
    gaps = np.where(hours.end - hours.start >= _BURST_MS, hours.longest_gap, before)
    usual = np.nan_to_num(upper_quartiles(gaps, HOURS_AROUND, round_up=False), nan=_BURST_MS)
    return usual, np.maximum(usual * USUAL_GAPS_IN_AN_OUTAGE, max(LEAST_OUTAGE_MS, allowed_gap))


def held_by_gauge(reader: SegmentReader, cuts: Array, now: int, allowed_gap: int) -> Steps:
    """Before an outage, its value holds for as long as the next reading was then likely to take."""
    if not (hours := reader.by_hour()):
        return held(hours, now)
    usual, longest = usual_and_longest_gaps(hours, allowed_gap)
    has_outage = np.maximum(hours.longest_gap, np.append(hours.gaps, now - hours.end[-1])) > longest
    is_needed = (np.append(hours.start[1:], now) > cuts[0]) & (hours.start < cuts[-1])
    reader.refine(cuts, hours.hour[has_outage & is_needed], _around_long_gaps)

    segments = reader.segments
    hour = np.searchsorted(hours.hour, segments.hour).clip(max=len(hours) - 1)
    is_outage = np.append(segments.gaps, now - segments.end[-1]) > longest[hour]
    last_gap = np.where(
        segments.start < segments.end, segments.longest_gap, np.append(END_OF_TIME, segments.gaps)
    )
    return held(
        segments, now, np.where(is_outage, np.minimum(last_gap, usual[hour].astype(np.int64)), END_OF_TIME)
    )


def known_of_gauge(reader: SegmentReader, cuts: Array, now: int, allowed_gap: int) -> tuple[Steps, int]:
    """When it has a value for a formula, and the longest that its last one would hold.

    Each holds for at least a usual gap, so that inputs which stop together give their last result.
    """
    hours, steps = reader.by_hour(), held_by_gauge(reader, cuts, now, allowed_gap)
    usual, longest = usual_and_longest_gaps(hours, allowed_gap)
    has_one_report = hours.end[-1] - hours.start[0] < _BURST_MS
    ends = reader.segments.end
    hour = np.searchsorted(hours.hour, reader.segments.hour).clip(max=len(hours) - 1)
    until = np.minimum(ends + (longest if has_one_report else usual)[hour].astype(np.int64), now)
    return Steps.of_times(np.append(steps.start, ends), np.append(steps.end, until)), int(longest[-1])


def _around_long_gaps(raw: Segments) -> Array:
    """The last reading before each stands alone, so that its own gap is known."""
    is_last = np.append((raw.gaps > LEAST_OUTAGE_MS) | (np.diff(raw.hour) != 0), True)
    return is_last[:-1] | is_last[1:]


def where_it_changes(raw: Segments) -> Array:
    return (raw.first[1:] != raw.last[:-1]) & ~np.isnan(raw.first[1:])


def where_it_crosses(levels: Array) -> Apart:
    return lambda raw: np.diff(sides(raw.last, levels)) != 0


def sides(values: Array, levels: Array) -> Array:
    """-1 below the first level, 1 above the second, and 0 from one to the other."""
    return (values > levels[1]).astype(int) - (values < levels[0])


def held_by_state(segments: Segments, now: int) -> tuple[Steps, list[Value]]:
    """Each step's value is an index into the list."""
    states: dict[Value, int] = {}
    numbers, index = np.unique(segments.last, return_inverse=True)
    if len(numbers) > MAX_STATES:
        raise _too_many_states()
    last = np.array([np.nan if np.isnan(n) else states.setdefault(n, len(states)) for n in numbers.tolist()])[
        index
    ]
    for place in np.flatnonzero(np.isnan(segments.last)).tolist():
        last[place] = states.setdefault(segments.text[place], len(states))
    starts, values, owners = [segments.start], [last], [np.arange(len(segments))]

    # A rollup knows how long each value lasted, and not when. They are laid end to end.
    is_switched = segments.is_on_or_off & ~segments.is_constant
    if switched := segments[is_switched]:
        on_until = switched.start + np.rint(switched.mean * (switched.end - switched.start)).astype(np.int64)
        starts.append(np.stack([switched.start, on_until, switched.end], axis=1).ravel())
        on, off = (np.full(len(switched), states.setdefault(value, len(states))) for value in (1, 0))
        owners.append(np.repeat(np.flatnonzero(is_switched), 3))
        values.append(np.stack([on, off, last[is_switched]], axis=1).ravel())
    for place in np.flatnonzero(np.not_equal(segments.durations, np.array(None)) & ~is_switched).tolist():
        pairs = msgspec.json.decode(segments.durations[place])
        starts.append(segments.start[place] + np.cumsum([0, *(ms for _, ms in pairs)]))
        owners.append(np.full(len(pairs) + 1, place))
        values.append(np.array([*(states.setdefault(value, len(states)) for value, _ in pairs), last[place]]))
    if len(states) > MAX_STATES:
        raise _too_many_states()
    order = np.lexsort((np.concatenate(owners), start := np.concatenate(starts)))
    start = start[order]
    return Steps(start, np.append(start[1:], now)[: len(start)], np.concatenate(values)[order]).known(), list(
        states
    )


def _too_many_states() -> OverLimit:
    return OverLimit(f"A state has at most {MAX_STATES:,} values: is this series a gauge? See setKind")
