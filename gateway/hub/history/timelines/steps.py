"""A value from one time to another, and another from then on, with holes where none is known."""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.hub.history.arrays import Array, np


class Steps(NamedTuple):
    """In order, and with no overlaps. A value of NaN is a hole too."""

    start: Array
    end: Array
    value: Array

    @classmethod
    def of_times(cls, start: Array, end: Array) -> "Steps":
        """The time that any of these spans covers. They may overlap."""
        order = np.argsort(start)
        start, end = start[order], np.maximum.accumulate(end[order])
        is_first = np.append(True, start[1:] > end[:-1])[: len(start)]
        return cls(start[is_first], end[np.roll(is_first, -1)], np.ones(is_first.sum()))

    @classmethod
    def sum_of(cls, parts: "Sequence[tuple[float, Steps]]") -> "Steps":
        """Each times its weight. There is a hole only where all have one."""
        times = np.unique(np.concatenate([part.edges for _, part in parts]))
        total, is_known = np.zeros(len(times[1:])), np.zeros(len(times[1:]), bool)
        for weight, part in parts:
            values = part.at(times[:-1])
            total += weight * np.nan_to_num(values)
            is_known |= ~np.isnan(values)
        return cls(times[:-1], times[1:], total).where(is_known)

    @property
    def edges(self) -> Array:
        return np.concatenate([self.start, self.end])

    def at(self, times: Array) -> Array:
        index = np.searchsorted(self.start, times, "right") - 1
        is_inside = times < np.append(self.end, np.iinfo(np.int64).min)[index]
        return np.where(is_inside, np.append(self.value, np.nan)[index], np.nan)

    def holes(self, start: int, end: int) -> "Steps":
        starts, ends = np.append(start, self.end).clip(start), np.append(self.start, end).clip(max=end)
        return Steps.of_times(starts[starts < ends], ends[starts < ends])

    def cut_at(self, edges: Array, *more: Array) -> "Steps":
        """From the first of the `edges` to the last, and with none of them or of `more` inside a step."""
        times = np.unique(np.concatenate([self.edges, edges, *more]))
        times = times[(times >= edges[0]) & (times <= edges[-1])]
        return Steps(times[:-1], times[1:], self.at(times[:-1])).known()

    def known(self) -> "Steps":
        return self.where(~np.isnan(self.value) & (self.start < self.end))

    def where(self, chosen: Array) -> "Steps":
        return Steps(self.start[chosen], self.end[chosen], self.value[chosen])


class Periods:
    """Sums over the periods between some edges, of steps that have been cut at them."""

    def __init__(self, edges: Array, steps: Steps) -> None:
        self.count = len(edges) - 1
        self.index = np.searchsorted(edges, steps.start, "right") - 1  # of each step's period
        self.lengths = steps.end - steps.start
        self.covered = self.sum(self.lengths)
        self._values = steps.value

    def sum(self, per_step: Array) -> Array:
        return np.bincount(self.index, per_step, self.count)

    def averages(self) -> Array:
        """NaN where nothing is covered."""
        averages = self.sum(self._values * (self.lengths / self.covered[self.index]))
        return np.where(self.covered > 0, averages, np.nan)
