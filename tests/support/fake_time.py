"""Running an in-process gateway's instances, and their tasks, on time that a test controls."""

import asyncio
from functools import partial
from types import SimpleNamespace

from gateway import times
from gateway.agents import instance
from tests.support.clock import FakeClock, FakeTime
from tests.support.waiting import PATIENCE


def use_fake_time(monkeypatch):
    fake_time = FakeTime()
    monkeypatch.setattr(instance, "InstanceClock", partial(FakeClock, fake_time))
    monkeypatch.setattr(times, "time", SimpleNamespace(time_ns=lambda: int(fake_time.now * 1e9)))
    return fake_time


async def pass_time(agent, seconds=0):
    """Move the clock on, and wait until every task that is then due has run and is on disk."""
    fake_time, tasks = agent.clock.fake_time, agent._instance.tasks
    fake_time.advance(seconds)
    async with asyncio.timeout(PATIENCE):
        while tasks.is_running or (tasks.next_due is not None and tasks.next_due <= fake_time.now):
            await asyncio.sleep(0.001)
            fake_time.advance(0)
    await agent.database.flush()
