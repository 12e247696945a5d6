"""The bytes that are written to the disk to store a reading, as the kernel counts them."""

import asyncio

from gateway.testing import eventually
from tests.bench.harness import mqtt_client, written_bytes
from tests.bench.ingest import DEVICES, on_gateway
from tests.bench.report import Table

PERIOD_SECONDS = 2


async def lone_readings(server, count):
    async with mqtt_client(server) as device:
        await device.publish("shed/temperature", "20.5")  # so that the series exists
        await asyncio.sleep(PERIOD_SECONDS)
        before = written_bytes(server)
        for number in range(count):
            await device.publish("shed/temperature", f"{21 + number / 10}", qos=0)
            await asyncio.sleep(PERIOD_SECONDS)
        await eventually(lambda: len(server.readings()) == count + 1)
        return (written_bytes(server) - before) / count


def run(bench):
    count, delay = bench.size((10, 10), quick=(2, 3))
    delayed = {"GATEWAY_LIMITS_COMMIT_DELAY_SECONDS": str(delay)}

    async def side_by_side(*servers):
        return await asyncio.gather(*(lone_readings(server, count) for server in servers))

    with bench.gateway() as usual, bench.gateway(env=delayed) as patient:
        figures = asyncio.run(side_by_side(usual, patient))
    table = Table("Written to the disk", "A reading")
    table.add(f"A lone reading at QoS 0 every {PERIOD_SECONDS} s", f"{figures[0]:,.0f} bytes")
    table.add(f"The same with `commit_delay_seconds = {delay}`", f"{figures[1]:,.0f} bytes")
    for conns, inflight in ((1, 1), (DEVICES, 1), (DEVICES, 16)):
        written = on_gateway(bench, "ingest", conns=conns, inflight=inflight, seconds=1)["written"]
        table.add(f"`ingest -c {conns} -i {inflight}`", f"{written:,.0f} bytes")
    yield table
