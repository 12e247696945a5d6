"""Running an in-process gateway's instances, and their tasks, on time that a test controls."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest

from gateway import times
from gateway.agents import Agent
from gateway.agents.runtime import instance
from gateway.agents.runtime.registry import Registry
from gateway.testing.clock import FakeClock, FakeTime
from gateway.testing.waiting import PATIENCE


def use_fake_time(monkeypatch: pytest.MonkeyPatch) -> FakeTime:
    fake_time = FakeTime()
    monkeypatch.setattr(instance, "InstanceClock", partial(FakeClock, fake_time))
    monkeypatch.setattr(times, "time", SimpleNamespace(time_ns=lambda: int(fake_time.now * 1e9)))
    return fake_time


async def pass_time(agent: Agent, seconds: float = 0) -> None:
    """Jump ahead, and wait until every task of this agent that is then due has run and is on disk."""
    fake_time, tasks = _fake_time_of(agent), agent._instance.tasks
    fake_time.advance(seconds)
    async with asyncio.timeout(PATIENCE):
        while tasks.is_running or (tasks.next_due is not None and tasks.next_due <= fake_time.now):
            await asyncio.sleep(0.001)
            fake_time.advance(0)
    await agent.database.flush()


async def live_through(registry: Registry, fake_time: FakeTime, seconds: float) -> None:
    """Move on from timer to timer, so that every task of every instance runs at its own time."""
    end = fake_time.now + seconds
    while True:
        async with asyncio.timeout(PATIENCE):
            while any(
                each.tasks.is_running or each.hibernation.is_in_transition for each in registry.instances
            ):
                await asyncio.sleep(0.001)
        if not fake_time.timers or fake_time.timers[0][0] > end:
            break
        fake_time.advance(max(fake_time.timers[0][0] - fake_time.now, 0))
        await asyncio.sleep(0)
    fake_time.now = end
    await asyncio.gather(*(each.database.flush() for each in registry.instances))


def _fake_time_of(agent: Agent) -> FakeTime:
    clock: object = agent.clock
    assert isinstance(clock, FakeClock), "the agent is on real time: ask for the fixture `clock`"
    return clock.fake_time
