"""However much one token or hub reads, others get their answers, and the disk and memory are spared."""

import asyncio
from contextlib import suppress

import psutil
import pytest

from gateway.limits import MIB
from gateway.testing import WebClient, eventually
from gateway.times import now_ms
from tests.faults.steps import call

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n{}) "
ENDLESS = NUMBERS.format("") + "SELECT max(i) FROM n"
LONG = NUMBERS.format(" WHERE i < 1000000") + "SELECT max(i) AS i FROM n"
ONE = "SELECT 1 AS one"


@pytest.fixture
def server(serve):
    """With no time limit to rescue a query that waits."""
    return serve(env={"GATEWAY_LIMITS_QUERY_SECONDS": "600", "GATEWAY_LIMITS_QUERY_TEMP_BYTES": str(8 * MIB)})


@pytest.fixture
def send(server, http):
    """Gives the client, once the gateway has taken all its calls."""

    async def send(token, count, *method_and_arguments, hub="default"):
        client = WebClient(await http.ws_connect(f"{server.url}/agents/sensor-hub/{hub}?token={token}"))
        for _ in range(count):
            await client.send_call(*method_and_arguments)
        await client.call("listSensors")
        return client

    return send


def workers(server):
    return psutil.Process(server.process.pid).children()


def is_working(worker):
    with suppress(psutil.Error):
        return any(file.path.endswith(".db") for file in worker.open_files())
    return False


def fill(server, sensors, each):
    token, start = server.token(), now_ms() - each * 1000
    for sensor in range(sensors):
        readings = [{"sensorId": f"s{sensor}", "value": n, "ts": start + n * 1000} for n in range(each)]
        server.call(token, "reportReadings", readings)
    return token


async def test_one_tokens_endless_queries_hold_up_no_other_token_nor_its_own_short_ones(server, send):
    careless, other = server.token("viewer"), server.token("viewer")
    for hub in ("default", "barn", "shed"):
        await send(careless, 3, "query", ENDLESS, hub=hub)
    assert server.call(careless, "query", ONE) == [{"one": 1}]
    assert server.call(other, "query", LONG) == [{"i": 1_000_000}]


async def test_one_hubs_endless_queries_hold_up_no_other_hub_nor_its_own_short_ones(server, send):
    for _ in range(4):
        await send(server.token("viewer"), 2, "query", ENDLESS)
    other = server.token("viewer")
    assert server.call(other, "query", ONE) == [{"one": 1}]
    assert server.call(other, "query", LONG, hub="barn") == [{"i": 1_000_000}]


async def test_a_full_queue_refuses_only_its_token(server, send):
    careless = server.token("viewer")
    await send(careless, 16, "query", ENDLESS)
    refusal = {"error": "This token has 16 queries under way: try again shortly"}
    assert call(server, careless, "query", ONE) == (503, refusal)
    assert call(server, server.token("viewer"), "query", ONE)[0] == 200
    assert server.stop() == 0 and "Traceback" not in server.log


async def test_a_small_chart_overtakes_large_ones_which_all_come_out_whole(server, http):
    token, series = fill(server, 4, 5000), [{"sensorId": f"s{n}"} for n in range(4)]
    server.call(token, "reportReading", "small", 1)

    async def chart(token, *arguments):
        url = f"{server.url}/agents/sensor-hub/default/rpc/getHistory?token={token}"
        async with http.post(url, json=arguments) as response:
            assert response.status == 200
            return await response.read()

    other, arguments = server.token("viewer"), (series * 2, 0, now_ms(), 4000)
    large = [asyncio.create_task(chart(token, *arguments)) for _ in range(12)]
    await asyncio.wait(large, return_when=asyncio.FIRST_COMPLETED)
    await asyncio.gather(chart(other, {"sensorId": "small"}), chart(token, {"sensorId": "small"}))
    assert sum(task.done() for task in large) < 8
    assert set(await asyncio.gather(*large)) == {await chart(token, *arguments)}


DOUBLING = ", ".join(f"t{n + 1} AS (SELECT * FROM t{n} UNION ALL SELECT * FROM t{n})" for n in range(14))


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT a.ts FROM readings a, readings b ORDER BY a.value * b.value", "8 MiB of temporary files"),
        ("SELECT count(DISTINCT a.ts || b.ts) FROM readings a, readings b", "8 MiB of temporary files"),
        (f"WITH t0 AS (SELECT '{'x' * 20_000}' AS x), {DOUBLING} SELECT max(x) FROM t14", "64 MiB of memory"),
    ],
    ids=["sort", "distinct", "statement"],
)
def test_a_query_that_needs_too_much_room_is_told_so(server, sql, cause):
    token = fill(server, 1, 3000)
    status, body = call(server, token, "query", sql)
    assert status == 413 and cause in body["error"]
    assert server.call(token, "query", "SELECT count(*) AS n FROM readings") == [{"n": 3000}]


async def test_a_worker_that_was_killed_is_replaced(server):
    token = server.token()
    running = asyncio.create_task(asyncio.to_thread(call, server, token, "query", ENDLESS))
    await eventually(lambda: any(map(is_working, workers(server))))
    workers(server)[0].kill()
    assert await running == (503, {"error": "The query's process ended with the status -9"})

    server.call(token, "query", ONE)
    (idle,) = workers(server)
    idle.kill()
    await eventually(lambda: has_ended(idle))
    assert server.call(token, "query", ONE) == [{"one": 1}]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        # It is a zombie once its main thread has ended, but its parent is told only after the last.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    return True


async def test_no_worker_outlives_a_gateway_that_is_killed(server, send):
    await send(token := server.token(), 1, "query", ENDLESS)
    server.call(token, "query", ONE)
    busy_and_idle = workers(server)
    server.kill()
    assert busy_and_idle
    await eventually(lambda: all(map(has_ended, busy_and_idle)))
