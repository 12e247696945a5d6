"""The controlled time of `gateway.testing`."""

from datetime import UTC, datetime

import pytest

from gateway import Agent


class Ticker(Agent):
    def on_start(self):
        self.schedule_every(3600, self.tick)

    async def tick(self):
        self.set_state([*(self.state or []), self.clock.time()])


async def test_every_run_of_every_instance_happens_at_its_own_time(start_gateway, clock):
    clock.start_at(start := datetime(2030, 1, 1, tzinfo=UTC))
    gateway = await start_gateway(Ticker)
    for name in "ab":
        await gateway.agent("ticker", name)
    await gateway.pass_time(hours=3, minutes=30)
    for name in "ab":
        times = (await gateway.agent("ticker", name)).state
        assert times == [start.timestamp() + hour * 3600 for hour in (1, 2, 3)]
    assert clock.now == start.timestamp() + 3.5 * 3600


async def test_the_clock_may_be_named_after_the_gateway(gateway, clock):
    await gateway.pass_time(hours=1)
    await gateway.call("reportReading", "shed", 1)
    assert gateway.rows("SELECT ts FROM readings") == [(pytest.approx(clock.now * 1000, abs=1),)]
    with pytest.raises(RuntimeError, match="before start_gateway"):
        clock.start_at(datetime(2030, 1, 1, tzinfo=UTC))


async def test_passing_time_without_the_clock_says_what_is_missing(gateway):
    with pytest.raises(AssertionError, match="fixture `clock`"):
        await gateway.pass_time(1)
