import json

import pytest

from gateway.testing.waiting import eventually
from tests.agents.examples import ROOM, Counter
from tests.support.disk import stalled_disk

REJECTED = {"type": "cf_agent_state_error", "error": "State update rejected"}


def state_frame(state):
    return {"type": "cf_agent_state", "state": state}


async def greeted(gateway, **query):
    client = await gateway.web(ROOM, **query)
    await client.greeting()
    return client


@pytest.mark.parametrize("state", [{"count": 5}, None, [1, 2], "text"])
async def test_a_write_reaches_the_others_and_not_its_sender(gateway, state):
    sender, other = await greeted(gateway), await greeted(gateway)
    await sender.send(**state_frame(state))
    assert await other.receive() == state_frame(state)
    assert await sender.everything_so_far() == []


async def test_an_equal_value_is_broadcast_again(gateway):
    sender, other = await greeted(gateway), await greeted(gateway)
    await sender.send(**state_frame({"count": 0}))
    assert await other.receive() == state_frame({"count": 0})


async def test_sockets_that_share_an_id_see_each_others_writes(gateway):
    sender, twin = await greeted(gateway, _pk="same"), await greeted(gateway, _pk="same")
    await gateway.web(ROOM, _pk="same", protocol="false")
    await sender.send(**state_frame({"count": 1}))
    assert await twin.receive() == state_frame({"count": 1})


async def test_a_caller_gets_the_state_before_its_reply(gateway):
    caller = await greeted(gateway)
    await caller.result("setCount", 3)
    assert caller.skipped == [state_frame({"count": 3})]


async def test_the_validator_hides_its_reason_from_a_frame_but_tells_a_caller(gateway, counter):
    client = await greeted(gateway)
    await client.send(**state_frame({"count": -1}))
    assert await client.everything_so_far() == [REJECTED]
    assert (await client.call("setCount", -1))["error"] == "count cannot be negative"
    assert counter.state == {"count": 0}


async def test_on_state_changed_is_told_the_source(gateway, counter):
    client = await greeted(gateway, _pk="me")
    await client.send(**state_frame({"count": 1}))
    await client.result("setCount", 2)
    assert counter.changes == [({"count": 0}, "server"), ({"count": 1}, "me"), ({"count": 2}, "server")]


async def test_a_failing_on_state_changed_leaves_the_state_written(gateway, counter):
    client = await greeted(gateway)
    await client.send(**state_frame("upset the hook"))
    assert await client.everything_so_far() == []
    assert (counter.state, counter.errors) == ("upset the hook", ["on_state_changed failed"])


async def test_state_survives_a_restart_and_instances_do_not_share_it(start_gateway):
    gateway = await start_gateway(Counter)
    await (await greeted(gateway)).result("setCount", 7)
    gateway = await start_gateway(Counter)
    assert await (await gateway.web(ROOM)).greeting() == {"count": 7}
    assert await (await gateway.web("/agents/counter/Room")).greeting() == {"count": 0}


async def test_nobody_is_shown_a_state_that_is_not_on_disk(gateway, counter):
    sender, other = await greeted(gateway), await greeted(gateway)
    await counter.database.flush()
    with stalled_disk(counter.database):
        await sender.send(**state_frame({"count": 9}))
        await eventually(lambda: counter.state == {"count": 9})
        newcomer = await gateway.web(ROOM)
        for client in (other, newcomer):
            with pytest.raises(TimeoutError):
                await client.socket.receive(0.1)
    assert await other.receive() == state_frame({"count": 9})
    assert await newcomer.greeting() == {"count": 9}
    assert gateway.rows("SELECT json FROM agent_state", agent="counter", hub="room") == [('{"count":9}',)]


@pytest.mark.parametrize("state", ["x" * 2_000_000, json.loads("[" * 200 + "]" * 200)], ids=["large", "deep"])
async def test_a_state_past_a_limit_is_rejected(gateway, counter, state):
    client = await greeted(gateway)
    await client.send(**state_frame(state))
    assert await client.everything_so_far() == [REJECTED]
    assert counter.state == {"count": 0}


async def test_a_client_that_falls_behind_skips_to_the_newest_state(gateway, counter):
    slow = await greeted(gateway)
    transport = slow.socket._response.connection.transport
    transport.pause_reading()
    for count in range(1, 201):
        counter.set_state({"count": count, "padding": "x" * 200_000})
        await counter.database.flush()
    transport.resume_reading()
    counts = []
    while 200 not in counts:
        counts.append((await slow.receive())["state"]["count"])
    assert counts == sorted(counts) and len(counts) < 150


async def test_changing_what_was_read_changes_nothing_until_it_is_set(counter):
    state = counter.state
    state["count"] = -1
    with pytest.raises(ValueError, match="negative"):
        counter.set_state(state)
    assert counter.state == {"count": 0}
