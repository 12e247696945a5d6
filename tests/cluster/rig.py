"""Real NATS servers and real gateways, on loopback."""

import json
import shutil
import signal
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.recovery.members import check_nobody_is_awaited
from gateway.testing import wait_until
from tests.support.ports import reserved_port
from tests.support.processes import ForkedGateway, run_gateway

PATIENCE = 60  # an election on a busy machine takes a while


def _is_nobody_awaited(nats):
    with suppress(Unreachable):
        check_nobody_is_awaited(nats, PATIENCE)
        return True
    return False


class NatsServer:
    def __init__(self, program, folder, port, monitor_port, *arguments):
        self.name, self.port, self.monitor_port = folder.name, port, monitor_port
        self.folder = folder
        self.command = [program, "-js", "-a", "127.0.0.1", "-p", str(port), "-m", str(monitor_port)]
        self.command += ["-n", self.name, "-sd", str(folder), *arguments]
        self.process = None

    def start(self):
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def streams(self):
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{self.monitor_port}/jsz?streams=1&config=1") as answer,
        ):
            accounts = json.load(answer).get("account_details", [])
            return {s["name"]: s for account in accounts for s in account.get("stream_detail", [])}
        return {}


class Cluster:
    """Use it in a `with`, which ends every process."""

    def __init__(self, program, folder, servers=3, nats_arguments=()):
        self.folder = folder
        self.nodes = []
        ports, monitors, routes = ([reserved_port() for _ in range(servers)] for _ in range(3))
        self.servers = []
        for number in range(servers):
            others = ",".join(f"nats://127.0.0.1:{port}" for port in routes)
            peers = ["--cluster_name", "test", "--cluster", others.split(",")[number], "--routes", others]
            arguments = [*(peers if servers > 1 else []), *nats_arguments]
            self.servers.append(
                NatsServer(program, folder / f"nats-{number}", ports[number], monitors[number], *arguments)
            )
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in ports)

    def __enter__(self):
        for server in self.servers:
            server.start()
        return self

    def __exit__(self, *_):
        for each in [*self.nodes, *self.servers]:
            if each.process:
                each.kill()

    def node(self, *arguments, **options):
        """A gateway that has yet to be started."""
        node = ForkedGateway(self.folder / f"node-{len(self.nodes)}", *arguments, **options)
        node.arguments += ["--cluster", self.url]
        self.nodes.append(node)
        return node

    def start(self, count, *arguments, **options):
        def create():
            made = self.command("token", "create", "admin", "--role", "admin", "--replace")
            return made.stdout.strip()

        self.admin = wait_until(create, PATIENCE)
        with ThreadPoolExecutor() as threads:
            list(threads.map(ForkedGateway.start, [self.node(*arguments, **options) for _ in range(count)]))
        if len(self.servers) > 1:  # a node that is slow to answer one on another server is awaited
            self.wait_for_recovery()
        return self

    def wait_for_recovery(self):
        with closing(JetStream(self.url)) as nats:
            wait_until(lambda: _is_nobody_awaited(nats), PATIENCE)

    def command(self, *arguments):
        return run_gateway(*arguments, "--cluster", self.url)

    @property
    def running(self):
        return [node for node in self.nodes if node.process and node.process.poll() is None]

    def hubs_of(self, node):
        return {hub["name"] for hub in node.http("/status", self.admin)[1]["hubs"]}

    def owner(self, hub="default", among=None):
        def find():
            return next((node for node in among or self.running if hub in self.hubs_of(node)), None)

        return wait_until(find, PATIENCE)

    def others(self, node):
        return [other for other in self.running if other is not node]

    def call(self, node, method, *arguments, hub="default", **named):
        """Tries again while the cluster says that it cannot, so only for calls that may be repeated."""

        def attempt():
            status, body = node.http(f"/agents/sensor-hub/{hub}/rpc/{method}", self.admin, named or arguments)
            assert status in (200, 503), body
            return status == 200 and body

        return wait_until(attempt, PATIENCE)["result"]

    def destroy(self, node):
        """The machine dies, and its disk with it."""
        node.stop(signal.SIGKILL)
        shutil.rmtree(node.data)

    def leader(self, stream="gateway-commits"):
        def find():
            alive = [server for server in self.servers if server.process.poll() is None]
            return next(
                (s for s in alive if s.streams().get(stream, {}).get("cluster", {}).get("leader") == s.name),
                None,
            )

        return wait_until(find, PATIENCE)
