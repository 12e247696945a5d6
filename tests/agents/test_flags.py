"""Readonly and suppressed connections."""

import pytest

from gateway.testing import packets
from tests.agents.examples import ROOM, Counter

READONLY = {"type": "cf_agent_state_error", "error": "Connection is readonly"}


async def test_a_suppressed_connection_gets_no_frame_at_connect_or_later(gateway):
    quiet, loud = await gateway.web(ROOM, protocol="false"), await gateway.web(ROOM)
    await loud.send(type="cf_agent_state", state={"count": 1})
    await loud.result("setCount", 2)
    assert await quiet.everything_so_far() == []


async def test_a_suppressed_connection_may_set_state_by_call_and_by_frame(gateway):
    quiet, loud = await gateway.web(ROOM, protocol="false"), await gateway.web(ROOM)
    await loud.greeting()
    await quiet.result("setCount", 1)
    await quiet.send(type="cf_agent_state", state={"count": 2})
    assert [(await loud.receive())["state"] for _ in range(2)] == [{"count": 1}, {"count": 2}]
    assert await quiet.everything_so_far() == []


async def test_a_suppressed_connection_keeps_messages_and_broadcasts(gateway):
    quiet = await gateway.web(ROOM, protocol="false")
    await quiet.socket.send_str("hello")
    await quiet.socket.send_bytes(b"\x00\xff")
    await quiet.result("shout", "to all")
    assert quiet.skipped == ["echo hello", b"\x00\xff", "to all"]


async def test_a_suppressed_connection_is_still_told_of_a_refused_write(gateway):
    both = await gateway.web(ROOM, protocol="false", readonly="true")
    await both.send(type="cf_agent_state", state={"count": 1})
    assert await both.everything_so_far() == [READONLY]


async def test_the_protocol_hook_is_asked_once_and_its_answer_stays(start_gateway):
    answers = iter([False, True, True])

    class Fickle(Counter):
        def should_send_protocol_messages(self, connection, ctx):
            return next(answers)

    client = await (await start_gateway(Fickle)).web("/agents/fickle/x")
    await client.result("setCount", 1)
    assert (await client.result("whoAmI"))["protocol"] is False
    assert client.skipped == [] and len(list(answers)) == 2


@pytest.mark.parametrize("readonly", [True, False])
@pytest.mark.parametrize("protocol", [True, False])
async def test_the_flags_are_independent_and_apart_from_connection_state(gateway, readonly, protocol):
    client = await gateway.web(ROOM, readonly=str(readonly).lower(), protocol=str(protocol).lower())
    flags = {"readonly": readonly, "protocol": protocol}
    assert (await client.result("whoAmI")).items() >= (flags | {"state": None}).items()

    forged = {"_cf_readonly": not readonly, "_cf_no_protocol": protocol, "_readonly": not readonly}
    await client.result("setMyState", forged)
    assert (await client.result("whoAmI")).items() >= (flags | {"state": forged}).items()

    await client.result("setMyReadonly", not readonly)
    assert (await client.result("whoAmI")).items() >= {"readonly": not readonly, "protocol": protocol}.items()


async def test_the_flags_end_with_the_socket_and_are_never_stored(gateway, counter):
    await counter.database.flush()
    revision = counter.database.revision
    first = await gateway.web(ROOM, _pk="same", readonly="true", protocol="false")
    await first.result("whoAmI")
    await first.socket.close()
    second = await gateway.web(ROOM, _pk="same")
    assert (await second.result("whoAmI")).items() >= {"readonly": False, "protocol": True}.items()
    assert counter.database.revision == revision


async def test_a_readonly_connection_watches_but_cannot_write_state(gateway, counter):
    watcher = await gateway.web(ROOM, readonly="true")
    await watcher.greeting()
    await watcher.send(type="cf_agent_state", state={"count": 1})
    assert await watcher.everything_so_far() == [READONLY]
    for method in ("setCount", "setCountLater"):
        assert (await watcher.call(method, 1))["error"] == "Connection is readonly"
    assert counter.state == {"count": 0}

    await (await gateway.web(ROOM)).result("setCount", 2)
    assert (await watcher.receive())["state"] == {"count": 2}


async def test_a_readonly_connection_may_write_sql(gateway):
    await (await gateway.web(ROOM, readonly="true")).result("note", "hello")
    assert gateway.rows("SELECT * FROM notes", agent="counter", hub="room") == [("hello",)]


async def test_readonly_can_be_lifted_and_sends_no_frame(gateway):
    client = await gateway.web(ROOM, readonly="true")
    await client.greeting()
    await client.result("setMyReadonly", False)
    assert client.skipped == []
    assert (await client.call("setCount", 1))["success"]


async def test_a_viewer_stays_readonly_whatever_the_agent_does(gateway):
    token = gateway.token("viewer")
    viewer = await gateway.web(ROOM, token)
    await viewer.result("setMyReadonly", False)
    assert (await viewer.call("sneakCount", 1))["error"] == "Connection is readonly"
    assert await gateway.post("sneakCount", [1], token, ROOM) == (403, {"error": "Connection is readonly"})


async def test_a_device_gets_no_state_and_sets_none_whatever_the_hook_says(gateway):
    device = await gateway.web(ROOM, gateway.token("device", hub="counter/room"))
    await (await gateway.web(ROOM)).result("setCount", 1)
    await device.send(type="cf_agent_state", state={"count": 2})
    assert await device.everything_so_far() == [READONLY]


async def test_an_mqtt_connection_gets_no_text_frame_though_the_hook_says_yes(gateway, counter):
    device = await gateway.mqtt(ROOM)
    (connection,) = counter.get_connections()
    assert not counter.is_connection_protocol_enabled(connection)
    await (await gateway.web(ROOM)).result("setCount", 1)
    counter.broadcast("text")
    connection.send("text")
    assert await device.until_pong() == []


async def test_a_broadcast_reaches_an_mqtt_connection_that_asked_for_it(gateway, counter):
    listener, wildcard = await gateway.mqtt(ROOM), await gateway.mqtt(ROOM)
    await listener.subscribe("$broadcast")
    await wildcard.subscribe("#")
    counter.broadcast("text")
    counter.broadcast(b"\xff")
    received = [await listener.expect(packets.PUBLISH) for _ in range(2)]
    assert [(p.topic, p.payload) for p in received] == [("$broadcast", b"text"), ("$broadcast", b"\xff")]
    assert await wildcard.until_pong() == []


async def test_a_broadcast_can_leave_out_ids_and_connections(gateway, counter):
    clients = [await gateway.web(ROOM, _pk=name, protocol="false") for name in "abc"]
    await clients[-1].everything_so_far()
    counter.broadcast("psst", without=["a", counter.get_connection("b")])
    assert [await client.everything_so_far() for client in clients] == [[], [], ["psst"]]
