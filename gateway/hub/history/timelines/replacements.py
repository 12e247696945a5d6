"""Where, in a series that two sensors were merged into, one meter took over from another."""

from typing import NamedTuple

from gateway.hub.history.arrays import Array, np
from gateway.hub.history.timelines.segments import Segments
from gateway.hub.series.calibration import Linear


class Replacement(NamedTuple):
    start: int  # the first reading of the later meter
    # If both reported for a while: until when, and between which levels the old one was. Those do not count.
    end: int = 0
    low: float = 0
    high: float = 0

    def transformed(self, by: Linear) -> "Replacement":
        return Replacement(self.start, self.end, *sorted((by(self.low), by(self.high))))

    def is_of_old_meter(self, ts: Array, values: Array) -> Array:
        slack = 1e-9 * max(abs(self.low), abs(self.high))  # the levels may have been rounded
        return (
            (ts >= self.start)
            & (ts <= self.end)
            & (values >= self.low - slack)
            & (values <= self.high + slack)
        )


def find_replacement(one: Segments, other: Segments) -> Replacement | None:
    """From the hours of two series, in one unit. None if they seem to be one meter under two names."""
    one, other = (hours[~np.isnan(hours.max)] for hours in (one, other))
    if not one or not other:
        return None
    old, new = sorted((one, other), key=lambda hours: int(hours.end[-1]))
    start, end = int(max(old.start[0], new.start[0])), int(old.end[-1])
    if end < start:
        return Replacement(start)
    old, new = old[old.end >= start], new[(new.end >= start) & (new.start <= end)]
    low, high = float(old.min.min()), float(old.max.max())
    if new and new.min.min() <= high and new.max.max() >= low:
        return None
    return Replacement(start, end, low, high)
