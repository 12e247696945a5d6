"""The raw material of every model: the time of day, and randomness that can be replayed.

Nothing is carried over from one moment to the next. Any time can be asked for, in any order, so
history made up afterwards joins the live values without a step.
"""

import math
from hashlib import blake2b
from typing import NamedTuple

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Moment(NamedTuple):
    time: float  # Unix seconds
    seed: int = 0
    utc_offset: int = 0  # seconds by which the site's clocks are ahead

    @property
    def hour(self) -> float:
        """The local time of day, from 0 to 24."""
        return (self.time + self.utc_offset) % DAY / HOUR

    def daily(self, peak_hour: float) -> float:
        """1 at this hour, and -1 twelve hours away."""
        return math.cos(math.tau * (self.hour - peak_hour) / 24)

    def phase(self, name: str, period: float) -> float:
        """How far a repeating cycle has come, from 0 to 1."""
        return (self.time / period + self._draw(name, 0)) % 1

    def chance(self, name: str, period: float) -> float:
        """From 0 to 1, drawn afresh each period. Periods of different names start at different times."""
        return self._draw(name, math.floor(self.time / period + self._draw(name, 0)))

    def wander(self, name: str, period: float) -> float:
        """From -1 to 1, gliding to a new value each period: noise if that is seconds, drift if days."""
        step, fraction = divmod(self.time / period, 1)
        start, end = (self._draw(f"{name} {period}", int(step) + n) for n in (0, 1))
        eased = fraction * fraction * (3 - 2 * fraction)
        return 2 * (start + (end - start) * eased) - 1

    def jitter(self, name: str) -> float:
        """From -1 to 1: the restlessness of a real sensor, over seconds and over a minute."""
        return 0.4 * self.wander(name, 3) + 0.6 * self.wander(name, 45)

    def _draw(self, name: str, step: int) -> float:
        digest = blake2b(f"{self.seed} {name} {step}".encode(), digest_size=6).digest()
        return int.from_bytes(digest) / 2**48
