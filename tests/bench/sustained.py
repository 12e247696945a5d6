"""Half a minute of full load, while 10 dashboards watch and 20 alert rules judge every sensor."""

import asyncio
import time
from functools import partial

import aiohttp
import msgspec

from gateway.times import now_ms
from tests.bench.harness import MIB, CheckFailed, over_websocket, parse_load, resident_bytes
from tests.bench.ingest import DEVICES, on_gateway
from tests.bench.report import Table
from tests.bench.stored import check_stored

DASHBOARDS = 10
CARDS = 24  # on one screen
SPARK_SECONDS = 5  # the overview's quickest refresh, for sensors as new as these
PARTS = 3
# What could pile up behind the acknowledgements.
BACKLOGS = ("Rows in the journal", "Write-ahead log, MiB", "Memory, MiB", "Age of what a dashboard shows, ms")


class Frame(msgspec.Struct):
    """Its changes stay unparsed, to leave the cores to the gateway."""

    type: str
    changes: list[msgspec.Raw] = []
    success: bool = True


def add_rules(server):
    """The load's temperatures lie from 20 to 25. One rule fires for every sensor, and the rest never do."""
    set_rule = partial(server.call, server.token(), "setAlertRule", sensor="load/#")
    for n in range(9):
        set_rule(name=f"hot {n}", metric="temperature", condition="above", threshold=30 + n)
        set_rule(name=f"cold {n}", metric="temperature", condition="below", threshold=15 - n, holdSeconds=5)
    set_rule(name="busy", metric="seq", condition="above", threshold=100)
    set_rule(name="silent", condition="silent", holdSeconds=30)


class Dashboard:
    """Connects as the page does: for patches of the state, and the sparklines of the cards in view."""

    def __init__(self):
        self.newest = 0
        self.charts = 0

    async def watch(self, session, server, token):
        url = f"{server.url}/agents/sensor-hub/default?patches=true&token={token}"
        async with session.ws_connect(url) as socket, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._ask_for_sparklines(socket))
            async for message in socket:
                self._take(msgspec.json.decode(message.data, type=Frame))
            raise CheckFailed("a dashboard was disconnected")

    def _take(self, frame):
        self.charts += frame.type == "rpc" and frame.success
        for change in map(msgspec.json.decode, frame.changes):
            if change["path"][0] == "sensors" and len(change["path"]) == 2:
                self.newest = max(self.newest, change["value"]["lastSeen"])
                break

    async def _ask_for_sparklines(self, socket):
        series = [
            {"sensorId": f"load/d{n}", "metric": m} for n in range(CARDS) for m in ("temperature", "seq")
        ]
        while True:
            await asyncio.sleep(SPARK_SECONDS)
            end = -(-now_ms() // 120_000) * 120_000
            arguments = [series, end - 3_600_000, end, 30]
            await socket.send_json({"type": "rpc", "id": str(end), "method": "getHistory", "args": arguments})


def sample(server, dashboards):
    ((unpacked,),) = server.rows("SELECT max(id) - (SELECT min(id) FROM journal) FROM journal")
    log = server.file().with_suffix(".db-wal").stat().st_size
    age = now_ms() - min(dashboard.newest for dashboard in dashboards)
    return unpacked, log / MIB, resident_bytes(server) / MIB, age


async def watched_load(bench, server, seconds):
    dashboards, samples = [Dashboard() for _ in range(DASHBOARDS)], []
    command = bench.load_command("ingest", over_websocket(server), conns=DEVICES, seconds=seconds)
    token = server.token("viewer")
    async with aiohttp.ClientSession() as session:
        watching = [asyncio.create_task(each.watch(session, server, token)) for each in dashboards]
        load = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        end = time.monotonic() + seconds
        await asyncio.sleep(2)
        while time.monotonic() < end:
            samples.append(sample(server, dashboards))
            await asyncio.sleep(0.25)
        output, _ = await load.communicate()
        for task in watching:
            if not task.cancel():
                raise CheckFailed(f"a dashboard stopped: {task.exception()!r}")
        await asyncio.wait(watching)
    if not all(dashboard.newest and dashboard.charts for dashboard in dashboards):
        raise CheckFailed("a dashboard got no patch, or no sparkline")
    return parse_load(output), samples


def run(bench):
    seconds = bench.size(30, quick=7)
    short = bench.medians({"short": partial(on_gateway, bench, "ingest", conns=DEVICES)})["short"]
    with bench.gateway() as server:
        add_rules(server)
        result, samples = asyncio.run(watched_load(bench, server, seconds))
        server.kill()
        readings = check_stored(server, result)

    ratio = result["per_s"] / short["per_s"]
    table = Table(f"`ingest -c {DEVICES} -i 1`", "A second", "Against the short run")
    table.add(f"{bench.seconds} s, alone", f"{short['per_s']:,.0f}")
    label = f"{seconds} s, with {DASHBOARDS} dashboards and 20 rules ({readings:,} readings)"
    table.add(label, f"{result['per_s']:,.0f}", f"{ratio:.2f} x")
    yield table

    table = Table("The most in each third of that run", "First", "Second", "Last")
    for name, values in zip(BACKLOGS, zip(*samples, strict=True), strict=True):
        peaks = [max(values[len(values) * n // PARTS : len(values) * (n + 1) // PARTS]) for n in range(PARTS)]
        table.add(name, *(f"{peak:,.0f}" for peak in peaks))
    yield table
