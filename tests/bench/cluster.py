"""What a cluster costs beside one node, and how long a hub takes to move. All share this machine's cores."""

import secrets
import signal
import time
from contextlib import closing, contextmanager, suppress
from functools import partial

from gateway.access import Address, Grant, Role
from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.offline import cluster_tokens
from gateway.cluster.replication.commit_log import CommitLog, log_key
from gateway.testing import wait_until
from gateway.testing.files import DataFiles
from gateway.times import now_ms
from tests.bench import archive
from tests.bench.harness import MIB
from tests.bench.ingest import DEVICES, cells, on_gateway
from tests.bench.report import Table
from tests.bench.stored import check_stored
from tests.cluster.rig import Cluster
from tests.support.programs import require

ALONE = "One node"
_PATIENCE = 300


def run(bench):
    servers = bench.size(3, quick=1)
    with running(bench, servers) as cluster:
        for inflight in (16, 1):
            shape = {"conns": bench.size(DEVICES, quick=10), "inflight": inflight}
            yield rates(compared(bench, cluster, **shape), **shape)
        yield waits(compared(bench, cluster, conns=1))

    table = Table("Takeover, of a hub with", "File", "After SIGTERM", "After `kill -9`")
    for readings in bench.size((0, 50_000_000), quick=(200_000,)):
        size, *seconds = takeovers(bench, servers, readings)
        table.add(f"{readings:,} readings", f"{size / MIB:,.0f} MiB", *(f"{s:.1f} s" for s in seconds))
    yield table


def rates(figures, conns, inflight):
    columns = "A second", "Median, 99% (ms)", "Against one node"
    table = Table(f"`ingest -c {conns} -i {inflight}`", *columns)
    for name, its in figures.items():
        ratio = its["per_s"] / figures[ALONE]["per_s"]
        table.add(name, *cells(its), *([] if name == ALONE else [f"{ratio:.2f} x"]))
    return table


def waits(figures):
    table = Table("`ingest -c 1 -i 1`", "Median", "99%", "Against one node")
    for name, its in figures.items():
        ratio = "" if name == ALONE else f"{its['p50_ms'] / figures[ALONE]['p50_ms']:.2f} x"
        table.add(name, f"{its['p50_ms']:.2f} ms", f"{its['p99_ms']:.2f} ms", ratio)
    return table


def compared(bench, cluster, **shape):
    contestants = {
        ALONE: partial(on_gateway, bench, "ingest"),
        "A cluster, to the owner": partial(on_cluster, bench, cluster, False),
        "A cluster, through another node": partial(on_cluster, bench, cluster, True),
    }
    return bench.medians({name: partial(run, **shape, seconds=1) for name, run in contestants.items()})


def on_cluster(bench, cluster, is_relayed, **shape):
    """One run, on a new hub. What is checked is the file that another node would rebuild from NATS."""
    hub = secrets.token_hex(4)
    token = device_token(cluster, hub)
    cluster.call(cluster.running[0], "listSensors", hub=hub)
    owner = cluster.owner(hub)
    [other] = cluster.others(owner)
    result = bench.load("ingest", target(other if is_relayed else owner, token), **shape)
    with bench.scratch() as folder:
        copy = DataFiles(folder)
        wait_until(partial(rebuild, cluster, hub, copy.file()))
        check_stored(copy, result)
    return {name: result[name] for name in ("per_s", "p50_ms", "p99_ms")}


def takeovers(bench, servers, readings):
    """The file's size, and for each signal the seconds until another node has acknowledged a write."""
    with running(bench, servers, nodes=0) as cluster:
        if readings:
            with bench.scratch() as folder:
                archive.installer(bench, readings)(source := DataFiles(folder))
                upload(cluster, source.file())
        token, owner = device_token(cluster, "default"), cluster.node().start()
        write(cluster, owner)
        figures = [owner.file().stat().st_size]
        for end in (lambda node: node.stop(signal.SIGTERM), cluster.destroy):
            heir, since = cluster.node().start(), now_ms()
            result = bench.load("ingest", target(owner, token), conns=DEVICES, seconds=1)  # commits to replay
            started = time.monotonic()
            end(owner)
            write(cluster, heir)
            figures.append(time.monotonic() - started)
            check_stored(heir, result, since)
            owner = heir
        return figures


@contextmanager
def running(bench, servers, nodes=2):
    with bench.scratch() as folder, Cluster(require("nats-server"), folder, servers) as cluster:
        yield cluster.start(nodes)


def device_token(cluster, hub):
    with cluster_tokens(cluster.url) as tokens:
        return tokens.create(Grant.checked(hub, Role("device"), hub, ["#"]))


def target(node, token):
    return ["-p", node.port, "-w", "/mqtt", "-u", "load", "-P", token]


def write(cluster, node):
    def is_acknowledged():
        with suppress(TimeoutError):
            return (
                node.http("/agents/sensor-hub/default/rpc/reportReading", cluster.admin, ["probe", 1])[0]
                == 200
            )

    wait_until(is_acknowledged, _PATIENCE)


@contextmanager
def commits_of(cluster, hub):
    with closing(JetStream(cluster.url)) as nats:
        nats.wait_until_connected()
        yield CommitLog(nats, log_key(Address("sensor-hub", hub)))


def upload(cluster, file):
    """As a node does that moves in, less its check of every page."""
    with commits_of(cluster, "default") as commits:
        commits.append(commits.upload(file, after=0))


def rebuild(cluster, hub, path):
    """False if the owner has replaced the snapshot meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(Unreachable), commits_of(cluster, hub) as commits, path.open("wb") as file:
        commits.read_last()
        for _ in commits.rebuild(file):
            pass
        return True
    return False
