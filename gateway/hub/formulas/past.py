"""A formula's results over a span of history. This runs on a reader's thread.

There is a result at each reading of an input, and when an input comes back, if all of them have a value then.
Where inputs have several readings in one millisecond, their first ones give one result, then their second.
"""

from collections.abc import Callable, Sequence
from typing import Any

from gateway.hub.formulas.expressions import FAILURES, describe_failure, operand, to_value
from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.edits.replacing import Replacement
from gateway.hub.history.timelines import Held
from gateway.hub.history.timelines.steps import Steps


def compute_span(
    function: Callable[..., Any], inputs: Sequence[Held], start: int, end: int
) -> tuple[Replacement, dict[int, str]]:
    """Also gives the times at which the expression failed, and why."""
    edges = np.concatenate([[start], *(each.known.edges for each in inputs)])
    moments = np.unique(np.concatenate([edges, *(each.ts for each in inputs)]))
    moments = moments[(moments >= start) & (moments < end)]
    counts = np.max([_count_at(each.ts, moments) for each in inputs], axis=0)
    is_known, was_known = (_all_known(inputs, times) for times in (moments, moments - 1))
    is_due = (counts > 0) | ~was_known
    # The start is tried in any case, since a failure may have begun before it.
    times = np.repeat(moments, np.maximum(counts, is_due | (moments == start)) * is_known)

    place = Runs.of_equal(times).positions if len(times) else times
    columns = []
    for each in inputs:
        first, after = np.searchsorted(each.ts, times), np.searchsorted(each.ts, times, "right")
        operands = list(map(operand, each.values))
        columns.append([operands[index] for index in np.minimum(first + place, after - 1).tolist()])

    results, failures = Replacement([], [], []), {}
    for ts, row in zip(times.tolist(), zip(*columns, strict=True), strict=True):
        try:
            value = to_value(function(*row))
        except FAILURES as error:
            failures[ts] = describe_failure(error)
        else:
            failures.pop(ts, None)
            if ts > start or is_due[0]:
                results.times.append(ts)
                results.values.append(value)

    # A gap lasts from a moment with no result until the next result.
    gaps = np.concatenate([moments[~is_known], np.array(list(failures), np.int64)])
    resumptions = np.array([*results.times, end], np.int64)
    merged = Steps.of_times(gaps, resumptions[np.searchsorted(resumptions, gaps, "right")])
    results.outages.extend(zip(merged.start.tolist(), merged.end.tolist(), strict=True))
    return results, failures


def _count_at(ts: Array, moments: Array) -> Array:
    return np.searchsorted(ts, moments, "right") - np.searchsorted(ts, moments)


def _all_known(inputs: Sequence[Held], times: Array) -> Array:
    return np.asarray(~np.isnan([each.known.at(times) for each in inputs]).any(axis=0))
