"""Time that passes only when a test says so."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable
from contextvars import Context
from datetime import datetime
from functools import partial
from types import SimpleNamespace

import pytest

from gateway import times
from gateway.agents.runtime import instance
from gateway.agents.runtime.registry import Registry
from gateway.testing.waiting import PATIENCE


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


def use_fake_time(monkeypatch: pytest.MonkeyPatch) -> FakeTime:
    fake_time = FakeTime()
    monkeypatch.setattr(instance, "InstanceClock", partial(FakeClock, fake_time))
    monkeypatch.setattr(times, "time", SimpleNamespace(time_ns=lambda: int(fake_time.now * 1e9)))
    return fake_time


async def live_through(registry: Registry, fake_time: FakeTime, seconds: float) -> None:
    """Move on from timer to timer, so that every task of every instance runs at its own time."""
    end = fake_time.now + seconds
    while True:
        async with asyncio.timeout(PATIENCE):
            while any(i.tasks.is_running or i.hibernation.is_in_transition for i in registry.instances):
                await asyncio.sleep(0.001)
        if not fake_time.timers or fake_time.timers[0][0] > end:
            break
        fake_time.advance(max(fake_time.timers[0][0] - fake_time.now, 0))
        await asyncio.sleep(0)
    fake_time.now = end
    await asyncio.gather(*(each.database.flush() for each in registry.instances))
