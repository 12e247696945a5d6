"""Resident memory at rest, and what each idle MQTT client over WebSocket adds to it."""

import subprocess
import time

from tests.bench.harness import MIB, allow_open_files, over_websocket, parse_load, resident_bytes
from tests.bench.report import Table


def run(bench):
    sockets = bench.size(10_000, quick=1_000)
    allow_open_files(sockets + 100)
    with bench.gateway() as server:
        server.call(server.token(), "reportReading", "shed", 21.5)  # so that a hub is awake
        time.sleep(1)
        rest = resident_bytes(server)
        command = bench.load_command("idle", over_websocket(server), conns=sockets, seconds=30)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
            parse_load(load.stdout.readline())
            time.sleep(1)
            each = (resident_bytes(server) - rest) / sockets / 1024
            load.kill()
    table = Table("Resident memory", "Measured")
    table.add("At rest, with one hub awake", f"{rest / MIB:.0f} MiB")
    table.add(f"Each of {sockets:,} idle WebSockets", f"{each:.1f} KiB")
    yield table
