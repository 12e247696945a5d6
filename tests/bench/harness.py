"""What every section shares: sizes, fresh gateways, the load generator, and runs taken in turn."""

import json
import resource
import statistics
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import psutil

from gateway.testing import MqttClient, packets
from gateway.testing.process import GatewayProcess
from tests.support.programs import require

MIB = 2**20
_IN_FLIGHT = 100


class CheckFailed(Exception):
    """Something was lost or refused, so no figure of that run counts."""


class Bench:
    def __init__(self, folder, *, is_quick):
        self.folder = folder
        self.is_quick = is_quick
        self.runs = self.size(3, quick=1)
        self.seconds = self.size(2, quick=1)
        self._mqttload = folder / "mqttload"
        source = Path(__file__).with_name("mqttload.c")
        subprocess.run([require("cc"), "-O2", "-o", self._mqttload, source], check=True)

    def size(self, full, *, quick):
        return quick if self.is_quick else full

    @contextmanager
    def scratch(self):
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Path(folder)

    @contextmanager
    def gateway(self, *arguments, prepare=None, **options):
        """With default settings and an empty data folder, unless `prepare(server)` fills it first."""
        with self.scratch() as folder:
            server = GatewayProcess(folder, *arguments, **options)
            try:
                if prepare:
                    prepare(server)
                yield server.start()
            finally:
                if server.process:
                    server.kill()

    def load_command(self, mode, target, *, conns, inflight=1, sensors=1, seconds=None):
        """`target` is the flags that say where, as `over_websocket` gives them."""
        flags = ["-c", conns, "-i", inflight, "-s", sensors, "-t", seconds or self.seconds]
        return [str(part) for part in (self._mqttload, mode, *target, *flags)]

    def load(self, mode, target, **shape):
        done = subprocess.run(self.load_command(mode, target, **shape), capture_output=True, text=True)
        return parse_load(done.stdout)

    def medians(self, contestants):
        """Each contestant is a function that gives a dict of figures. They take turns, to share any noise."""
        rounds = [{name: run() for name, run in contestants.items()} for _ in range(self.runs)]
        return {
            name: {key: statistics.median(each[name][key] for each in rounds) for key in figures}
            for name, figures in rounds[0].items()
        }


def parse_load(output):
    result = json.loads(output or '{"error": "it printed nothing"}')
    if "error" in result or result.get("failed"):
        raise CheckFailed(f"mqttload: {result.get('error') or str(result['failed']) + ' calls failed'}")
    return result


def over_websocket(server, mode="ingest"):
    token = server.token("device")
    if mode == "rpc":
        return ["-p", server.port, "-w", f"/agents/sensor-hub/default?token={token}"]
    return ["-p", server.port, "-w", "/mqtt", "-u", "load", "-P", token]


@asynccontextmanager
async def mqtt_client(server, client_id="", **options):
    client = await MqttClient.over_tcp(server.mqtt_port)
    try:
        yield await client.connect(client_id, password=server.token(), **options)
    finally:
        await client.close()


async def publish_all(client, messages, **options):
    """Topics and payloads at QoS 1, many to a write, until all are acknowledged."""
    for start in range(0, len(messages), _IN_FLIGHT):
        batch = list(enumerate(messages[start : start + _IN_FLIGHT], 1))
        await client.send(b"".join(packets.publish(4, *m, qos=1, packet_id=n, **options) for n, m in batch))
        for _ in batch:
            await client.expect(packets.PUBACK)


def process_of(server):
    return psutil.Process(server.process.pid)


def cpu_seconds(server):
    """With its workers. /proc counts only ticks, so this reads the clock of `clock_getcpuclockid`."""
    processes = process_of(server), *process_of(server).children(recursive=True)
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def resident_bytes(server):
    return process_of(server).memory_info().rss


def written_bytes(server):
    """To the disk, as the kernel counts them: whole pages, of the log and of the file."""
    return process_of(server).io_counters().write_bytes


def allow_open_files(count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise CheckFailed(f"this needs {count:,} open files, and `ulimit -Hn` is {hard:,}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))
