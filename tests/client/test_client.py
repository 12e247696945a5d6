"""`gateway.client`, against a real gateway."""

import asyncio
import copy
import subprocess
import sys
import traceback

import pytest

from gateway import rpc
from gateway.client import Client, HttpClient, inbox
from gateway.client.client import patched
from gateway.errors import BadRequest, Forbidden, GatewayError, NotFound, OverLimit, Unauthorized, Unavailable
from gateway.testing.in_process import HUB
from gateway.testing.waiting import eventually
from tests.agents.examples import ROOM, Counter
from tests.support.disk import stalled_disk


class Echoing(Counter):
    def on_state_changed(self, state, source):
        if source != "server":
            self.set_state(state | {"seen": True})

    @rpc
    def refuse(self) -> None:
        raise OverLimit("too much")


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway(Counter, Echoing)


@pytest.fixture
async def counter(gateway):
    return await gateway.agent("counter", "room")


def url(gateway, path=ROOM):
    return gateway.url + path


@pytest.fixture
async def client(gateway):
    async with Client(url(gateway), gateway.admin) as client:
        yield client


async def test_the_state_is_there_on_entering_and_follows_a_call(gateway, client):
    assert (client.url, client.token, client.state) == (url(gateway), gateway.admin, {"count": 0})
    assert await asyncio.gather(client.call("add", 2, 3), client.call("setCount", 7)) == [5, None]
    assert client.state == {"count": 7}


async def test_a_slow_reader_of_states_skips_to_the_newest(client):
    states = client.states()
    first = await anext(states)
    for count in (1, 2, 3):
        await client.call("setCount", count)
    assert (first, await anext(states)) == ({"count": 0}, {"count": 3})


async def test_a_write_returns_once_it_is_on_disk(gateway, client, counter):
    with stalled_disk(counter.database):
        writing = asyncio.create_task(client.set_state({"count": 4}))
        await eventually(lambda: counter.state == {"count": 4})
        await gateway.http.get("/healthz")  # a reply that had been sent would arrive before this one
        assert not writing.done()
    await writing
    assert client.state == {"count": 4}


async def test_a_write_shows_what_the_server_made_of_it(gateway):
    async with Client(url(gateway, "/agents/echoing/a"), gateway.admin) as client:
        await client.set_state({"count": 1})
        assert client.state == {"count": 1, "seen": True}
    async with Client(url(gateway, HUB), gateway.admin) as hub:
        await hub.call("reportReading", "shed", 3)
        await eventually(lambda: "shed" in hub.state["sensors"])
        await hub.set_state({"title": "Home"})
        assert hub.state == (await gateway.agent()).state
        assert hub.state["title"] == "Home" and "shed" in hub.state["sensors"]


@pytest.mark.parametrize(
    ("state", "reason"),
    [([1], "must be an object"), ({"notes": "x" * 2_000_000}, "over the limit")],
    ids=["list", "large"],
)
async def test_a_refused_write_says_why(gateway, state, reason):
    hub = await gateway.client()
    with pytest.raises(BadRequest, match=f"^State update rejected: .*{reason}"):
        await hub.set_state(state)


async def test_a_refused_write_changes_nothing(gateway, client):
    with pytest.raises(BadRequest, match=r"^State update rejected$"):
        await client.set_state({"count": -1})
    async with Client(url(gateway), gateway.token("viewer")) as viewer:
        with pytest.raises(Forbidden, match="readonly"):
            await viewer.set_state({"count": 1})
        with pytest.raises(Forbidden, match="may not call"):
            await viewer.call("add", 1)
        assert viewer.state == client.state == {"count": 0}


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (["nope"], NotFound),
        (["hidden"], NotFound),
        (["add", "two"], BadRequest),
        (["add", 1, 2, 3], BadRequest),
        (["explode"], GatewayError),
    ],
)
async def test_both_clients_give_a_failure_the_same_type_and_words(gateway, client, call, kind):
    async with HttpClient(url(gateway), gateway.admin) as http:
        errors = await asyncio.gather(client.call(*call), http.call(*call), return_exceptions=True)
    assert [type(error) for error in errors] == [kind, kind]
    assert str(errors[0]) == str(errors[1])


async def test_an_agents_own_error_keeps_its_type(gateway):
    client = await gateway.client("/agents/echoing/a")
    with pytest.raises(OverLimit, match="too much"):
        await client.call("refuse")
    with pytest.raises(NotFound, match="shed"):
        await (await gateway.client()).call("deleteSensor", "shed")


async def test_http_takes_names_and_keeps_an_agents_own_error_type(gateway):
    async with HttpClient(url(gateway, "/agents/echoing/a%20b"), gateway.admin) as http:
        assert await http.call("add", b=1, a=2) == 3
        assert (await http.call("whoAmI"))["instance"] == "a%20b"
        with pytest.raises(OverLimit, match="too much"):
            await http.call("refuse")
        with pytest.raises(NotFound, match="the agent answered with HTTP 404"):
            async with http.request("GET", "/page"):
                pass


async def test_an_oversized_call_names_the_limit_and_the_client_carries_on(start_gateway):
    gateway = await start_gateway(Counter, limits={"packet_bytes": 1024})
    client = await gateway.client(ROOM)
    with pytest.raises(OverLimit, match="packet_bytes"):
        await client.call("note", "x" * 2000)
    assert await client.call("notes") == []


async def test_streams(client):
    assert [chunk async for chunk in client.stream("countTo", 2)] == [1, 2, "finished"]
    assert [chunk async for chunk in client.stream("countTo", 2, "bare")] == [1, 2]
    failing = client.stream("countTo", 1, "raise")
    assert await anext(failing) == 1
    with pytest.raises(GatewayError, match="mid-stream"):
        await anext(failing)


async def test_leaving_a_stream_stops_it_and_no_other(client, counter):
    staying = client.stream("tickForever")
    await anext(staying)
    for left in range(1, 4):
        async for _ in client.stream("tickForever"):
            break
        await eventually(lambda left=left: counter.events.count("stream stopped") >= left)
    await client.call("add", 1)
    assert counter.events.count("stream stopped") == 3


async def test_unread_messages_are_bounded_and_their_loss_is_told(client, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_UNREAD", 2)
    for message in ("a", "b", b"c"):
        await client.send(message)
    await client.call("add", 1)
    with pytest.raises(OverLimit, match="1 were dropped"):
        await anext(client.messages())
    assert [await anext(client.messages()) for _ in range(2)] == ["echo b", b"c"]


async def test_a_call_in_flight_fails_with_the_link_and_is_not_repeated(client, counter):
    waiting = asyncio.create_task(client.call("waitForGate"))
    await asyncio.sleep(0)
    await client.call("add", 1)
    counter.get_connections()[0].close(1012, "Restarting")
    counter.set_state({"count": 9})
    with pytest.raises(Unavailable, match="Restarting; the call of waitForGate may or may not"):
        await waiting
    counter.gate.set()
    assert await client.call("notes") == [{"text": "through the gate"}]
    assert client.state == {"count": 9}


async def test_a_call_times_out_and_the_client_carries_on(client):
    client.timeout = 0.05
    with pytest.raises(Unavailable, match=r"no answer in 0\.05 s"):
        await client.call("waitForGate")
    client.timeout = 20
    assert await client.call("add", 1) == 11


@pytest.mark.parametrize("code", [1008, 4000, 4999])
async def test_some_close_codes_end_the_client(client, counter, code):
    states = client.states()
    await anext(states)
    counter.get_connections()[0].close(code, "Go away")
    for waiting in (anext(states), anext(client.messages()), client.call("add", 1)):
        with pytest.raises(Forbidden, match="Go away"):
            await waiting


async def test_it_outlasts_a_killed_gateway_but_not_its_token(serve):
    server = serve()
    async with Client(server.url + HUB, server.token(name="script")) as hub:
        await hub.set_state({"title": "Home"})
        server.kill()
        await eventually(lambda: not hub.is_connected)
        hub.timeout = 0.05
        with pytest.raises(Unavailable, match="was not sent"):
            await hub.call("reportReading", "lost", 1)
        hub.timeout = 30
        await asyncio.to_thread(server.start)
        await hub.call("reportReading", "kept", 2)
        assert (hub.state["title"], server.readings()) == ("Home", [("kept", "value", 2)])

        server.kill()
        server.token(name="script", replace=True)
        await asyncio.to_thread(server.start)
        with pytest.raises(Unauthorized):
            await hub.call("listSensors")


async def test_a_device_gets_no_state_and_can_call(gateway):
    async with Client(url(gateway, HUB), gateway.token("device")) as device:
        await device.call("reportReading", "shed", 1)
        assert device.state is None
    with pytest.raises(Unavailable, match="closed"):
        await device.call("reportReading", "shed", 2)
    assert len(gateway.readings()) == 1


async def test_a_first_attempt_fails_at_once_and_shows_no_token(gateway, unused_tcp_port):
    secret = gateway.token("viewer", hub="shed")
    for address, token, kind in [
        (url(gateway), secret + "x", Unauthorized),
        (url(gateway), secret, Forbidden),
        (url(gateway), f"{secret}\n{secret}", BadRequest),
        (url(gateway, "/agents/nobody/a"), secret, BadRequest),
        (url(gateway, f"{ROOM}?token={secret}"), secret, BadRequest),
        (url(gateway, ""), secret, BadRequest),
        (f"http://127.0.0.1:{unused_tcp_port}{ROOM}", secret, Unavailable),
    ]:
        with pytest.raises(kind) as failure:
            async with Client(address, token):
                pass
        assert secret not in "".join(traceback.format_exception(failure.value))


async def test_leaving_closes_the_socket_cleanly(gateway, counter):
    async with Client(url(gateway), gateway.admin):
        pass
    assert await eventually(lambda: counter.closes) == [(1000, "", True)]


def test_a_patch_leaves_the_earlier_state_alone():
    old = {"a": {"b": 1, "c": 2}, "d": {}, "e": 1}
    before = copy.deepcopy(old)
    changes = [{"path": ["a", "b"]}, {"path": ["a", "x", "y"], "value": None}, {"path": ["e"]}]
    new = patched(old, changes)
    assert new == {"a": {"c": 2, "x": {"y": None}}, "d": {}}
    assert old == before and new["d"] is old["d"]


def test_importing_it_leaves_the_server_out():
    check = "import sys, gateway.client; sys.exit('gateway.server' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
