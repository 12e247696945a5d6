"""SIGTERM commits, tells clients and exits, whatever is going on.

The gateway ends itself at its deadline, with status 1. So status 0 shows that it was done in time.
"""

import asyncio

from gateway.server.process import DEADLINE_SECONDS
from gateway.testing import WebClient, eventually, packets
from gateway.testing.in_process import HUB
from tests.faults.steps import AWKWARD, connect, under_load, values

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
SHUTTING_DOWN, GOING_AWAY = 0x8B, 1001


async def close_code(client):
    while await client.receive() is not None:
        pass
    return client.socket.close_code


async def test_under_load_with_stalled_readers_and_a_long_query(serve, http):
    server = serve(env={"GATEWAY_LIMITS_QUERY_SECONDS": "600"})
    token = server.token()
    stalled, polite = await connect(server, token), await connect(server, token, version=5)
    await stalled.subscribe("film/#")
    stalled.link[1].transport.pause_reading()
    for _ in range(12):
        await polite.publish("film/set", bytes(1_000_000))
    asker = WebClient(await http.ws_connect(f"{server.url}{HUB}?token={token}"))
    await asker.send_call("query", ENDLESS)
    farewell = asyncio.create_task(close_code(asker))

    async with under_load(server) as crowd:
        await polite.send_publish("last/word", "-1")
        await polite.until_pong()
        crowd.expect_the_end()
        assert await asyncio.to_thread(server.stop) == 0
    assert (await polite.expect(packets.DISCONNECT)).reason == SHUTTING_DOWN
    assert await farewell == GOING_AWAY
    assert crowd.acknowledged["default"] | {-1} <= set(values(server))
    assert "Traceback" not in server.log


async def get_stuck(serve, http, method):
    """Gives the gateway, and a client of the hub whose reading 1 was acknowledged."""
    server = serve("--agents", AWKWARD)
    token = server.token()
    client = await connect(server, token, version=5)
    await client.publish("a/b", "1")
    caller = WebClient(await http.ws_connect(f"{server.url}/agents/stubborn/one?token={token}"))
    await caller.send_call(method)
    await eventually((server.folder / "stuck").exists)
    return server, client, caller


async def test_a_call_and_a_hook_that_hang_are_cancelled(serve, http):
    server, client, _caller = await get_stuck(serve, http, "hang")
    assert await asyncio.to_thread(server.stop) == 0
    assert (await client.expect(packets.DISCONNECT)).reason == SHUTTING_DOWN


async def test_code_that_cannot_be_cancelled_is_cut_off_at_the_deadline(serve, http):
    methods = ["block", "blockAThread", "ignoreCancelling"]
    stuck = [await get_stuck(serve, http, method) for method in methods]
    statuses = await asyncio.gather(*(asyncio.to_thread(server.stop) for server, *_ in stuck))
    assert statuses == [1, 1, 1] and DEADLINE_SECONDS < 5
    for method, (server, client, _) in zip(methods, stuck, strict=True):
        assert server.events("stop_forced") and values(server) == [1]
        if method != "block":  # with the event loop blocked, nobody can be told
            assert (await client.expect(packets.DISCONNECT)).reason == SHUTTING_DOWN
