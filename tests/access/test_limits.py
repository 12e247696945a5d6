import asyncio
import gzip
import re
import signal
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import WSMsgType

from gateway import Agent, rpc
from gateway.client import HttpClient
from gateway.errors import OverLimit
from gateway.server import listening, open_gateway
from gateway.server.login import logins
from gateway.settings import Settings
from gateway.testing import eventually, packets
from gateway.testing.process import GATEWAY
from tests.support.websocket import HANDSHAKE, frame

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"


def limits(**values):
    return {f"GATEWAY_LIMITS_{name.upper()}": str(value) for name, value in values.items()}


async def is_let_in(client, token):
    try:
        await client.send(packets.connect(5, "", password=token))
    except ConnectionError:
        return False
    return await client.receive() is not None


async def test_an_address_full_of_strangers_loses_its_own_and_keeps_nobody_out(serve, dial):
    server = serve(env=limits(unauthenticated_connections=10, connect_seconds=60))
    token = server.token()
    member = await (await dial(server.mqtt_port, "127.0.0.2")).connect(password=token)
    slow = await dial(server.mqtt_port, "127.0.0.3")
    crowd = []
    for port in (server.mqtt_port, server.port):  # in turn, since two ports accept in no fixed order
        crowd += [await dial(port, "127.0.0.2") for _ in range(20)]
        assert {await stranger.receive() for stranger in crowd[:-9]} == {None}
    assert await is_let_in(slow, token) and await is_let_in(await dial(server.mqtt_port, "127.0.0.2"), token)
    assert await member.until_pong() == []
    assert server.events("connection_limit")[0]["peer"] == "127.0.0.2"
    assert server.metric(token, "gateway_refused_connections_total") >= 31


@pytest.mark.parametrize("door", ["mqtt", "http", "websocket"])
async def test_strangers_who_send_much_share_one_allowance(serve, dial, door):
    server = serve(env=limits(unauthenticated_bytes=500_000, connect_seconds=60))
    token, unfinished_connect = server.token(), packets.framed(0x10, bytes(200_000))[:120_000]
    port, opening = {
        "mqtt": (server.mqtt_port, unfinished_connect),
        "http": (server.port, HEALTH[:-2] + b"".join(b"X-%d: %s\r\n" % (n, b"x" * 6000) for n in range(20))),
        "websocket": (server.port, frame(WSMsgType.BINARY, bytes(200_000))[:120_000]),
    }[door]
    member, modest = (
        await (await dial(server.mqtt_port)).connect(password=token),
        await dial(server.mqtt_port),
    )
    assert (await member.publish("film/set", bytes(1_000_000))).reason == 0

    hoarders = [await dial(port) for _ in range(5)]
    for hoarder in hoarders:
        if door == "websocket":
            await hoarder.send(HANDSHAKE)
            await hoarder.link[0].readuntil(b"\r\n\r\n")
        await hoarder.send(opening)
        await member.until_pong()
    assert await hoarders[0].receive() is None
    assert server.events("connection_limit")[0]["limit"] == "unauthenticated_bytes"
    assert server.metric(token, "gateway_refused_connections_total") == 1
    assert await is_let_in(modest, token) and await member.until_pong() == []


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory from /proc")
async def test_what_strangers_send_is_never_inflated(serve, dial):
    def peak_kib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])

    server, zeros = serve(), gzip.compress(bytes(7_000_000))
    request = HEALTH[:-2] + b"Content-Encoding: gzip\r\nContent-Length: 100000\r\n\r\n" + zeros
    strangers = [await dial(server.port) for _ in range(200)]
    assert server.http("/healthz")[0] == 200
    before = peak_kib()
    server.process.send_signal(signal.SIGSTOP)  # so that they all come at once
    for stranger in strangers:
        await stranger.send(request)
    server.process.send_signal(signal.SIGCONT)
    for stranger in strangers:
        assert b" 415 " in await stranger.link[0].readline()
    assert peak_kib() - before < 30_000


async def test_small_requests_with_no_token_do_not_add_up(serve, dial):
    poller = await dial(serve(env=limits(unauthenticated_bytes=10_000)).port)
    for _ in range(20):
        await poller.send(HEALTH[:-2] + b"Cookie: %s\r\n\r\n" % (b"x" * 1000))
        assert b"200 OK" in await poller.link[0].readuntil(b"}")


async def test_one_address_cannot_take_every_connection_and_places_come_back(serve, dial):
    server = serve(env=limits(connections=10))
    token, files = server.token(), psutil.Process(server.process.pid).num_fds
    for source, room in [("127.0.0.2", 9), ("127.0.0.3", 1)]:
        members = [await (await dial(server.mqtt_port, source)).connect(password=token) for _ in range(room)]
        assert not await is_let_in(await dial(server.mqtt_port, source), token)
    before = files()
    await members[0].close()
    await eventually(lambda: files() < before)
    assert await is_let_in(await dial(server.mqtt_port, "127.0.0.3"), token)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no limit on files")
async def test_connections_leave_files_for_the_hubs(serve, dial):
    server = serve(command=["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", *GATEWAY])
    for _ in range(300):
        await dial(server.mqtt_port)
    device = await (await dial(server.mqtt_port)).connect(password=server.token(hub="new"))
    assert (await device.publish("a/b", "1")).reason == 0 and not server.events("cannot_accept")


async def test_http_that_asks_nothing_is_closed_and_keep_alive_is_not(serve, dial):
    server = serve(env=limits(connect_seconds=1))
    asking, silent, halting = [await dial(server.port) for _ in range(3)]
    await asking.send(HEALTH)
    await asking.link[0].readuntil(b"}")
    await halting.send(HEALTH[:-2])
    assert await silent.receive() is None and await halting.receive() is None
    await asking.send(HEALTH)
    assert await asking.link[0].readline() == b"HTTP/1.1 200 OK\r\n"


async def test_places_come_back_on_asyncios_own_loop_too(tmp_path, dial):
    async with open_gateway(Settings(data=tmp_path, port=0, mqtt_port=0)) as core, listening(core):
        clients = [await dial(listener.port) for listener in core.listeners]
        await eventually(lambda: core.admission.count == 2)
        for client in clients:
            await client.close()
        await eventually(lambda: core.admission.count == 0)


async def test_refusals_are_held_back_and_valid_tokens_from_the_same_address_are_not(gateway, monkeypatch):
    monkeypatch.setattr(logins, "HOLD_SECONDS", 1)
    for _ in range(logins.FREE_FAILURES + 1):
        assert (await gateway.post("listSensors", token="wrong"))[0] == 401
    attempts = [
        gateway.post("listSensors", token="wrong"),
        gateway.mqtt(token="wrong"),
        gateway.http.post("/session", json={"token": "wrong"}),
        gateway.http.get("/?token=wrong", allow_redirects=False),
    ]
    held = [asyncio.ensure_future(attempt) for attempt in attempts]
    monkeypatch.setattr(logins, "HOLD_SECONDS", 3600)
    assert not (await asyncio.wait(held, timeout=0.3))[0]
    assert (await gateway.mqtt()).connack.reason == 0
    assert (await gateway.http.post("/session", json={"token": gateway.admin})).status == 200
    for attempt in held:
        attempt.cancel()


async def test_a_sign_in_is_small(gateway):
    assert (await gateway.http.post("/session", json={"token": "x" * 5000})).status == 413


async def test_calls_in_flight_over_http_and_mcp_are_counted_by_token(start_gateway):
    entered, release = [], asyncio.Event()

    class Slow(Agent):
        @rpc
        async def wait(self) -> None:
            entered.append(1)
            await release.wait()

    gateway, path = await start_gateway(Slow, limits={"calls_in_flight": 2}), "/agents/slow/a"
    kept, abandoned = (asyncio.create_task(gateway.post("wait", path=path)) for _ in range(2))
    await eventually(lambda: len(entered) == 2)
    abandoned.cancel()
    await eventually(lambda: sum(gateway.core.in_flight._requests.values()) == 1)  # it has noticed
    assert await gateway.post("wait", path=path) == (429, {"error": "This token has 2 calls in flight"})
    assert (await gateway.http.post(f"{path}/mcp?token={gateway.admin}")).status == 429
    async with HttpClient(gateway.url + path, gateway.admin) as client:
        with pytest.raises(OverLimit, match="2 calls in flight"):
            await client.call("wait")
    assert (await gateway.post("listSensors", token=gateway.token()))[0] == 200
    release.set()
    assert (await kept)[0] == 200 and (await gateway.post("wait", path=path))[0] == 200
