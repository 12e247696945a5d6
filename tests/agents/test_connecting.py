import asyncio

import pytest

from gateway import Agent
from gateway.agents.methods import camel_case, kebab_case
from gateway.testing import packets
from gateway.testing.waiting import eventually
from tests.agents.examples import ROOM, Counter

MCP_FRAME = {
    "type": "cf_agent_mcp_servers",
    "mcp": {"servers": {}, "tools": [], "prompts": [], "resources": []},
}


async def test_a_web_client_is_greeted_with_identity_state_and_mcp_servers(gateway):
    client = await gateway.web(ROOM)
    assert await client.everything_so_far() == [
        {"type": "cf_agent_identity", "name": "room", "agent": "counter", "stateFollows": True},
        {"type": "cf_agent_state", "state": {"count": 0}},
        MCP_FRAME,
    ]


async def test_hooks_run_in_order(gateway, counter):
    await (await gateway.web(ROOM)).greeting()
    assert counter.events == ["start", "tags", "readonly", "protocol", "connect"]


async def test_an_agent_with_no_state_promises_none_until_one_is_stored(start_gateway):
    class Bare(Agent):
        pass

    gateway = await start_gateway(Bare)
    first = await gateway.web("/agents/bare/x")
    identity = {"type": "cf_agent_identity", "name": "x", "agent": "bare"}
    assert await first.everything_so_far() == [identity, MCP_FRAME]

    await first.send(type="cf_agent_state", state=None)
    await first.everything_so_far()
    assert await (await gateway.web("/agents/bare/x")).greeting() is None


async def test_identity_can_be_left_out(start_gateway):
    class Shy(Counter):
        send_identity_on_connect = False

    client = await (await start_gateway(Shy)).web("/agents/shy/x")
    assert [f["type"] for f in await client.everything_so_far()] == ["cf_agent_state", "cf_agent_mcp_servers"]


async def test_what_on_connect_sends_and_sets_follows_the_greeting(start_gateway):
    class Host(Counter):
        async def on_connect(self, connection, ctx):
            connection.send("welcome")
            await asyncio.sleep(0.01)
            self.set_state({"count": 1})

    client = await (await start_gateway(Host)).web("/agents/host/x")
    assert await client.greeting() == {"count": 0}
    assert await client.receive() == "welcome"
    assert await client.receive() == {"type": "cf_agent_state", "state": {"count": 1}}


class Bouncer(Counter):
    async def on_connect(self, connection, ctx):
        self.broadcast("for members")
        await asyncio.sleep(0.01)
        connection.send("not tonight")
        connection.close(4001, "turned away")


async def test_a_client_that_on_connect_turns_away_sees_no_state(start_gateway):
    client = await (await start_gateway(Bouncer)).web("/agents/bouncer/x")
    assert await client.receive() == "not tonight"
    closing = await client.socket.receive()
    assert (closing.data, closing.extra) == (4001, "turned away")


async def test_on_connect_turns_an_mqtt_client_away_before_it_can_take_over_a_session(start_gateway):
    gateway = await start_gateway(Bouncer)
    client = await gateway.mqtt("/agents/bouncer/x", version=5, clean=False, session_expiry=60)
    assert (client.connack.reason, client.connack.properties["reason_string"]) == (0x87, "turned away")
    assert not (await gateway.agent("bouncer", "x")).broker.status().sessions


@pytest.mark.parametrize(
    "hook",
    [
        "on_start",
        "get_connection_tags",
        "should_connection_be_readonly",
        "should_send_protocol_messages",
        "on_connect",
    ],
)
async def test_a_failing_hook_closes_with_1011_and_shows_nothing_of_the_cause(start_gateway, hook):
    def fail(*_):
        raise RuntimeError("the password is hunter2")

    gateway = await start_gateway(type("Broken", (Counter,), {hook: fail}))
    client = await gateway.web("/agents/broken/x")
    frame = await client.receive()
    assert list(frame) == ["error"] and "hunter2" not in frame["error"]
    assert await client.receive() is None
    assert client.socket.close_code == 1011

    device = await gateway.mqtt("/agents/broken/x")
    assert device.connack.reason == 3  # server unavailable


async def test_clients_that_arrive_together_wait_for_one_on_start(start_gateway):
    starts = []

    class Slow(Counter):
        async def on_start(self):
            starts.append(self.name)
            await asyncio.sleep(0.05)
            super().on_start()

    gateway = await start_gateway(Slow)
    for client in await asyncio.gather(*(gateway.web("/agents/slow/x") for _ in range(5))):
        await client.greeting()
    assert starts == ["x"]


async def test_the_id_comes_from_pk_and_is_the_first_tag(gateway, counter):
    tagged = await gateway.web(ROOM, _pk="abc", tags="red,blue")
    plain = await gateway.web(ROOM)
    assert (await tagged.result("whoAmI"))["tags"] == ["abc", "red", "blue"]
    assert len((await plain.result("whoAmI"))["id"]) == 21
    assert [c.id for c in counter.get_connections("blue")] == ["abc"]
    assert counter.get_connection("abc").tags[0] == "abc"
    assert counter.get_connection("nobody") is None


async def test_too_many_tags_fail_the_connection(gateway):
    client = await gateway.web(ROOM, tags=",".join("abcdefghij"))
    assert list(await client.receive()) == ["error"]


async def test_get_connection_refuses_to_choose_between_twins(gateway, counter):
    twins = [await gateway.web(ROOM, _pk="twin") for _ in range(2)]
    await twins[1].greeting()
    with pytest.raises(LookupError):
        counter.get_connection("twin")


async def test_a_close_is_echoed_and_reaches_on_close(gateway, counter):
    client = await gateway.web(ROOM)
    await client.greeting()
    await client.socket.send_frame((4321).to_bytes(2) + b"bye", 8)
    answer = await client.socket.receive()
    assert (answer.data, answer.extra) == (4321, "bye")
    assert await eventually(lambda: counter.closes) == [(4321, "bye", True)]


async def test_a_close_with_no_code_is_answered_too(gateway, counter):
    client = await gateway.web(ROOM)
    await client.greeting()
    await client.socket.send_frame(b"", 8)
    assert (await client.socket.receive()).data == 1000
    assert await eventually(lambda: counter.closes) == [(1005, "", True)]


async def test_a_dropped_link_is_1006(gateway, counter):
    client = await gateway.web(ROOM)
    await client.greeting()
    client.socket._response.connection.transport.abort()
    assert await eventually(lambda: counter.closes) == [(1006, "", False)]


async def test_mqtt_clients_pass_through_the_same_hooks(gateway, counter):
    client = await gateway.mqtt(f"{ROOM}?tags=red", client_id="probe")
    assert counter.events == ["start", "tags", "readonly", "protocol", "connect"]
    assert [c.tags for c in counter.get_connections()] == [("probe", "red")]
    await client.send(packets.disconnect())
    assert await client.receive() is None
    assert await eventually(lambda: counter.closes) == [(1000, "", True)]


@pytest.mark.parametrize(
    ("name", "wire"),
    [
        ("SensorHub", "sensor-hub"),
        ("MY_AGENT", "my-agent"),
        ("Agent2Go", "agent2-go"),
        ("IoTAgent", "io-t-agent"),
        ("MQTTAgent", "m-q-t-t-agent"),
    ],
)
def test_class_names_on_the_wire(name, wire):
    assert kebab_case(name) == wire


def test_method_names_on_the_wire():
    assert [camel_case(n) for n in ("report_reading", "add", "get_co2_level")] == [
        "reportReading",
        "add",
        "getCo2Level",
    ]


def test_a_hook_that_must_be_synchronous_cannot_be_async():
    with pytest.raises(TypeError, match="validate_state_change must be a plain def"):

        class Late(Agent):
            async def validate_state_change(self, state, source):
                pass
