"""Time that passes only when a test says so."""

import heapq
import itertools
import time
from collections.abc import Callable
from contextvars import Context
from datetime import datetime


class _Timer:
    def __init__(self, callback: Callable[[], object]) -> None:
        self.callback: Callable[[], object] | None = callback

    def cancel(self) -> None:
        self.callback = None


class FakeTime:
    """Shared by the clocks of all instances, so that it carries on across a restart."""

    def __init__(self) -> None:
        self.now = time.time()
        self.timers: list[tuple[float, int, FakeClock, _Timer]] = []
        self.order = itertools.count()

    def start_at(self, when: datetime) -> None:
        """Choose the date, before the gateway starts."""
        if when.tzinfo is None:
            raise ValueError("the date needs a tzinfo")
        if self.timers:
            raise RuntimeError("the clock is already in use: call start_at before start_gateway")
        self.now = when.timestamp()

    def advance(self, seconds: float) -> None:
        """Fire the timers on the way. The tasks that they start run later, at the final time."""
        end = self.now + seconds
        while self.timers and self.timers[0][0] <= end:
            due, _, clock, timer = heapq.heappop(self.timers)
            self.now = max(self.now, due)
            if timer.callback and not clock.stopped:
                clock.context.run(timer.callback)
        self.now = end


class FakeClock:
    def __init__(self, fake_time: FakeTime, context: Context) -> None:
        self.fake_time = fake_time
        self.context = context
        self.stopped = False

    def time(self) -> float:
        return self.fake_time.now

    monotonic = time

    def call_later(self, seconds: float, callback: Callable[[], object]) -> _Timer:
        timer, shared = _Timer(callback), self.fake_time
        heapq.heappush(shared.timers, (shared.now + seconds, next(shared.order), self, timer))
        return timer

    def stop(self) -> None:
        self.stopped = True
