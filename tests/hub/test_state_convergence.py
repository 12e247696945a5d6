"""Whatever the order of writes, refusals and reads, every client ends with the stored state."""

import asyncio
import random
from contextlib import suppress

import msgspec
import pytest

from gateway import BadRequest
from gateway.agents.state_broadcast import RESYNC_SECONDS
from gateway.client import Client
from gateway.client.client import patched
from gateway.hub import SensorHub
from gateway.testing import eventually
from tests.agents.examples import ROOM, Counter
from tests.support.disk import stalled_disk

HUB = "/agents/sensor-hub/default"


class StrictHub(SensorHub):
    validate_state_change = Counter.validate_state_change


class Writer:
    """Like `AgentClient`, it shows its write at once and never takes it back. It reads only when told."""

    def __init__(self, client, state):
        self.client, self.state = client, state

    @classmethod
    async def of(cls, gateway, path, token=None, **query):
        client = await gateway.web(path, token, **query)
        return cls(client, await client.greeting())

    async def write(self, state):
        self.state = state
        await self.client.send(type="cf_agent_state", state=state)

    async def read(self):
        for frame in await self.client.everything_so_far():
            if frame["type"] == "cf_agent_state":
                self.state = frame["state"]
            elif frame["type"] == "state_patch":
                self.state = patched(self.state, frame["changes"])


def edited(state, chance):
    kept = {key: value for key, value in state.items() if key not in "abc" or chance.random() < 0.7}
    return kept | {chance.choice("abc"): chance.randrange(3), "count": chance.randrange(-1, 4)}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("path", [ROOM, HUB])
async def test_every_client_ends_with_the_stored_state(start_gateway, clock, path, seed):
    gateway, chance = await start_gateway(Counter, StrictHub), random.Random(seed)
    agent, python = await gateway.agent(*path.split("/")[2:]), await gateway.client(path)
    writers = [
        await Writer.of(gateway, path, token, patches=patches)
        for token in (None, None, gateway.token("viewer"))
        for patches in ("true", "false")
    ]

    async def by_python(_):
        with suppress(BadRequest):
            await python.set_state(edited(python.state, chance))

    actions = [
        *[lambda writer: writer.write(edited(writer.state, chance))] * 4,
        Writer.read,
        by_python,
        lambda _: gateway.call("reportReading", "probe", chance.randrange(9)),
        lambda _: gateway.pass_time(chance.choice([0, 0.1, 0.3])),
    ]
    for _ in range(25):
        for _ in range(chance.randrange(1, 8)):
            await chance.choice(actions)(chance.choice(writers))
        for writer in writers:
            await writer.read()
        await gateway.pass_time(3 * RESYNC_SECONDS)
        for writer in writers:
            await writer.read()
        await python.call("getTime" if path == HUB else "notes")
        assert [client.state for client in (*writers, python)] == [msgspec.to_builtins(agent.state)] * 7


@pytest.mark.parametrize("patches", ["true", "false"])
async def test_a_writer_that_is_megabytes_behind_ends_with_its_own_write(start_gateway, patches):
    gateway = await start_gateway(Counter)
    counter, slow = await gateway.agent("counter", "room"), await Writer.of(gateway, ROOM, patches=patches)
    transport = slow.client.socket._response.connection.transport
    transport.pause_reading()
    for count in range(100):
        counter.set_state({"padding": str(count) * 200_000})
        await counter.database.flush()
    await slow.write({"count": 7})
    await eventually(lambda: counter.state == {"count": 7})
    transport.resume_reading()
    async with asyncio.timeout(20):
        await slow.read()
        while slow.state != {"count": 7}:
            await slow.read()


async def test_a_lone_writer_is_never_echoed_and_a_busy_one_only_once_it_pauses(start_gateway, clock):
    gateway = await start_gateway(Counter)
    writer = await Writer.of(gateway, ROOM)
    await writer.write({"count": 1})
    assert await writer.client.everything_so_far() == []
    await gateway.pass_time(5)
    assert await writer.client.everything_so_far() == []

    await writer.client.result("setCount", 2)
    await writer.read()
    for count in range(10):
        await writer.write({"count": count})
        assert await writer.client.everything_so_far() == []
        await gateway.pass_time(RESYNC_SECONDS / 2)
    await gateway.pass_time(5)
    assert await writer.client.everything_so_far() == [{"type": "cf_agent_state", "state": {"count": 9}}]


async def test_set_state_waits_for_the_disk_even_if_the_client_is_sent_no_state(start_gateway):
    gateway = await start_gateway(Counter)
    counter = await gateway.agent("counter", "room")
    async with Client(gateway.url + ROOM, gateway.admin, query={"protocol": "false"}) as client:
        await counter.database.flush()
        with stalled_disk(counter.database):
            writing = asyncio.create_task(client.set_state({"count": 3}))
            await eventually(lambda: counter.state == {"count": 3})
            assert not (await asyncio.wait([writing], timeout=0.2))[0]
        await writing
