"""How late the event loop runs a timer, which is how long any client may have had to wait."""

import asyncio
import time
from bisect import bisect_left
from collections import deque

LAG_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds
_PROBE_SECONDS = 0.25


class LoopLag:
    def __init__(self) -> None:
        self.seconds = 0.0
        self.probes = [0] * (len(LAG_BUCKETS) + 1)  # by the first bucket that holds their lag
        self._recent = deque([0.0], maxlen=int(60 / _PROBE_SECONDS))

    @property
    def worst_of_last_minute(self) -> float:
        return max(self._recent)

    async def measure(self) -> None:
        """Runs for as long as the gateway does."""
        while True:
            due = time.monotonic() + _PROBE_SECONDS
            await asyncio.sleep(_PROBE_SECONDS)
            lag = max(time.monotonic() - due, 0)
            self.seconds += lag
            self.probes[bisect_left(LAG_BUCKETS, lag)] += 1
            self._recent.append(lag)
