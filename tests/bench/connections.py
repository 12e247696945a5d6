"""What it costs to connect an MQTT client, and to keep it while it is idle."""

import asyncio

import uvloop

from gateway.testing import packets
from tests.bench import peers
from tests.bench.harness import MIB, allow_open_files, cpu_seconds, resident_bytes
from tests.bench.report import Table
from tests.bench.storm import cut, dial

_AT_ONCE = 100  # Mosquitto's listen queue holds no more


async def measure(server, is_websocket, clients):
    port, token = server.port if is_websocket else server.mqtt_port, server.token("device")

    def connect(name):
        packet = packets.connect(4, f"device-{name}", keep_alive=120, password=token)
        return dial(port, (packet, packets.CONNACK), is_websocket=is_websocket)

    links = [await connect("first")]  # so that a hub is awake
    await asyncio.sleep(0.5)
    cpu, rest = cpu_seconds(server), resident_bytes(server)
    for start in range(0, clients, _AT_ONCE):
        links += await asyncio.wait_for(asyncio.gather(*map(connect, range(start, start + _AT_ONCE))), 20)
    cpu = cpu_seconds(server) - cpu
    await asyncio.sleep(1)
    added = resident_bytes(server) - rest
    await cut(links)
    return f"{cpu / clients * 1e6:,.0f} µs", f"{added / clients / 1024:.1f} KiB", f"{rest / MIB:.0f} MiB"


def run(bench):
    clients = bench.size(5_000, quick=200)
    allow_open_files(clients + 1_000)
    table = Table(f"{clients:,} MQTT clients", "CPU time to connect", "Memory, each", "Memory with none")
    for transport, is_websocket in (("WebSocket", True), ("TCP", False)):
        for name, start in peers.brokers(bench, with_websocket=is_websocket).items():
            with start() as server:
                table.add(f"{name}, over {transport}", *uvloop.run(measure(server, is_websocket, clients)))
    yield table
