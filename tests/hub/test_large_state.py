"""One frame may be larger than all that a client may leave unread, or send."""

import json

import pytest


async def test_a_state_larger_than_the_limit_on_unread_output_reaches_clients(gateway):
    device = await gateway.mqtt()
    await device.publish("wide", json.dumps({"\x01" * 500: [1] * 6000}))  # 21 kB, and 18 MB of state
    for _ in range(2):
        client = await gateway.web()
        call_id = await client.send_call("getTime")
        assert len((await client.greeting())["sensors"]["wide"]["metrics"]) == 6000
        assert (await client.receive())["id"] == call_id


@pytest.fixture
async def crowded(start_gateway):
    """A hub whose state is several times `packet_bytes`, and a client that was there before it grew."""
    gateway = await start_gateway(limits={"packet_bytes": 10_000})
    early = await gateway.client()
    for sensor in "abcde":
        await gateway.call(
            "reportReadings", [{"sensorId": sensor, "metric": f"°{n}", "value": n} for n in range(150)]
        )
    return gateway, early


async def test_a_state_that_came_in_patches_can_be_sent_back(crowded):
    gateway, early = crowded
    async for state in early.states():
        if len(state["sensors"]) == 5:
            break
    await early.set_state(state | {"title": "Plant"})
    assert gateway.rows("SELECT json FROM agent_state") == [('{"title":"Plant"}',)]


@pytest.mark.parametrize(
    ("role", "query", "make"),
    [
        ("viewer", {}, lambda state: {"type": "cf_agent_state", "state": state}),
        ("admin", {}, lambda state: {"type": "cf_agent_state", "state": {"sensors": [state] * 4}}),
        ("admin", {}, lambda state: {"type": "rpc", "id": "1", "method": "getTime", "args": [state]}),
        ("admin", {"type": "sensor"}, lambda state: {"type": "cf_agent_state", "state": state}),
    ],
    ids=["viewer", "more than it was sent", "a call", "readonly"],
)
async def test_nothing_else_may_pass_the_limit_on_a_message(crowded, role, query, make):
    gateway, _ = crowded
    client = await gateway.web(token=gateway.token(role), **query)
    await client.send(**make(await (await gateway.web()).greeting()))
    while await client.receive():
        pass
    assert client.socket.close_code == 1009
