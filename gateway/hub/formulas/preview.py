"""What a formula that has not been saved would give, for its editor. This runs on a reader's thread."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from gateway.hub.formulas.past import compute_span
from gateway.hub.history.arrays import np
from gateway.hub.history.edits.replacing import step_end
from gateway.hub.history.layout import DAY
from gateway.hub.history.reads.charts import Point
from gateway.hub.history.timelines import Timeline

MAX_POINTS = 300
_SHORTEST_MS = 1_000


class FormulaPreview(Struct):
    points: list[Point]  # evenly chosen from its results, with the last
    gaps: list[tuple[int, int]]  # from and to, the longest if there are many
    count: int  # of all its results
    failures: dict[str, int]  # how often the expression gave none, by cause


def preview(function: Callable[..., Any], inputs: Sequence[Timeline]) -> FormulaPreview:
    end, length = max(each.subject.newest_ts for each in inputs) + 1, DAY
    while length > _SHORTEST_MS and step_end(inputs, end - length, end) < end:
        length //= 2  # fast inputs would take too long
    held = [each.held(end - length, end) for each in inputs]
    (times, values, gaps), failures = compute_span(function, held, end - length, end)
    chosen = np.linspace(0, len(times) - 1, min(len(times), MAX_POINTS)).astype(int).tolist()
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[:MAX_POINTS]
    points = [Point(times[index], values[index]) for index in chosen]
    return FormulaPreview(points, sorted(longest), len(times), dict(Counter(failures.values())))
