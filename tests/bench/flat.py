"""The gateway's CPU time for a message, at one and ten times each thing that a hub accumulates."""

import asyncio

from tests.bench import archive
from tests.bench.harness import CheckFailed, mqtt_client, over_websocket, publish_all
from tests.bench.ingest import DEVICES
from tests.bench.report import Table
from tests.bench.stored import checked_load

SHAPE = {"conns": DEVICES, "inflight": 16}
_AT_ONCE = 500


def with_series(bench, count):
    """The load goes round all of them."""
    sensors = count // 2
    with bench.gateway() as server:
        token = server.token()
        for metric in ("temperature", "seq"):
            firsts = [{"sensorId": f"load/d{n}", "metric": metric, "value": 0} for n in range(sensors)]
            server.call(token, "reportReadings", firsts)
        shape = SHAPE | {"sensors": sensors // DEVICES}
        bench.load(
            "ingest", over_websocket(server), **shape
        )  # until readings are packed as fast as they come
        return checked_load(bench, server, "ingest", **shape)


def with_subscriptions(bench, count):
    """Near misses of the load's topics, two thirds with wildcards. A match would be a delivery's cost."""
    shapes = ("load/d{}/set", "load/+/x{}", "+/d{}/ota/#")

    async def subscribe(client):
        for start in range(0, count, _AT_ONCE):
            filters = [shapes[n % 3].format(n) for n in range(start, start + _AT_ONCE)]
            if any(await client.subscribe(*filters)):
                raise CheckFailed("a subscription was refused")

    return _beside_client(bench, subscribe)


def with_retained(bench, count):
    def retain(client):
        return publish_all(client, [(f"load/d{n}/set", "ON") for n in range(count)], retain=True)

    return _beside_client(bench, retain)


def with_history(bench, count):
    with bench.gateway(prepare=archive.installer(bench, count)) as server:
        server.call(server.token(), "reportReading", "shed", 21.5)  # so that the hub is awake
        return checked_load(bench, server, "ingest", **SHAPE)


def _beside_client(bench, prepare):
    async def connected(server):
        async with mqtt_client(server) as client:
            await prepare(client)
            return await asyncio.to_thread(checked_load, bench, server, "ingest", **SHAPE)

    with bench.gateway() as server:
        return asyncio.run(connected(server))


def run(bench):
    table = Table(f"`ingest -c {DEVICES} -i 16`", "CPU time, a message", "At ten times", "Ratio")
    for name, measure, count in (
        ("series", with_series, bench.size(2_000, quick=400)),
        ("subscriptions", with_subscriptions, bench.size(1_000, quick=500)),
        ("retained messages", with_retained, bench.size(5_000, quick=500)),
        ("readings of history", with_history, archive.sizes(bench)[0]),
    ):
        few, many = (measure(bench, size)["cpu_us"] for size in (count, count * 10))
        costs = f"{few:.1f} µs", f"{many:.1f} µs"
        table.add(f"{count:,} {name}", *costs, f"{many / few:.2f} x")
    yield table
