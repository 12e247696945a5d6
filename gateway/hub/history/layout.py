"""The measures of time that the tables are laid out by."""

from typing import NamedTuple

from gateway.hub.series.readings import DAY_MS

# The widths of the rollups. Each is a multiple of the next.
WIDTHS = DAY, HOUR, FINEST = (DAY_MS, 3_600_000, 300_000)
END_OF_TIME = 2**62

# Sums are kept divided by this power of two, which loses nothing, so that none can overflow.
SCALE = 2.0**32


class Span(NamedTuple):
    """One series, from `start` up to `end`."""

    series: int
    start: int = -END_OF_TIME
    end: int = END_OF_TIME

    def widened_to(self, width: int) -> "Span":
        return Span(self.series, self.start // width * width, -(-self.end // width) * width)
