"""`destroy()` erases an instance."""

import pytest

from gateway import rpc
from gateway.testing import eventually, packets
from tests.agents import examples
from tests.agents.examples import ROOM


class Counter(examples.Counter):
    @rpc
    def self_destruct(self) -> None:
        self.destroy()


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway(Counter)


def files(gateway):
    return sorted(path.name for path in (gateway.data / "agents" / "counter").iterdir())


async def test_it_closes_every_socket_and_the_next_use_starts_from_nothing(gateway):
    web = await gateway.web(ROOM, protocol="false")
    will = {"topic": "status", "payload": "gone", "retain": True}
    device = await gateway.mqtt(ROOM, version=5, client_id="a", session_expiry=60, will=will)
    await device.publish("kept", "1", retain=True)
    await web.result("setCount", 5)
    await web.result("note", "hello")
    (await gateway.agent("counter", "room")).schedule(60, "hidden")

    await web.send_call("selfDestruct")

    assert (await web.receive(), web.socket.close_code) == (None, 1001)
    await device.expect(packets.DISCONNECT)
    again = await gateway.web(ROOM)
    assert await again.greeting() == {"count": 0}
    assert await again.result("notes") == []
    assert (await gateway.agent("counter", "room")).list_schedules() == []
    device = await gateway.mqtt(ROOM, version=5, client_id="a", clean=False)
    await device.subscribe("#")
    assert (device.connack.session_present, await device.until_pong()) == (False, [])


async def test_an_http_caller_is_answered_once_the_file_is_gone_and_others_stay(gateway):
    await gateway.post("note", ["stays"], path="/agents/counter/other")
    assert await gateway.post("selfDestruct", path=ROOM) == (200, {"result": None})
    assert files(gateway) == ["other.db", "other.db-shm", "other.db-wal"]
    assert (await gateway.http.get("/healthz")).status == 200


async def test_a_schedule_can_destroy_its_sleeping_instance(gateway, clock):
    (await gateway.agent("counter", "room")).schedule(60, "destroy")
    await gateway.hibernate()
    assert files(gateway) == ["room.db"]
    clock.advance(61)
    await eventually(lambda: files(gateway) == [])


async def test_hibernate_does_not_wait_for_an_instance_that_is_ending(gateway):
    (await gateway.agent("counter", "room")).destroy()
    await gateway.hibernate()
    await eventually(lambda: files(gateway) == [])
