"""200 devices publish at QoS 1, or call `reportReading`, as fast as they are answered."""

from functools import partial

from tests.bench import peers
from tests.bench.report import Table
from tests.bench.stored import checked_load

DEVICES = 200
# By messages in flight for each device: how many times each peer's rate the gateway should reach.
COLUMNS = ("A second", "Median, 99% (ms)", "Gateway against it")


def on_gateway(bench, mode, **shape):
    with bench.gateway() as server:
        return checked_load(bench, server, mode, **shape)


def run(bench):
    names = {
        "mosquitto": f"{peers.mosquitto_name()}, storing nothing",
        "script": "Mosquitto and the script",
        "amqtt": f"{peers.amqtt_name()}, storing nothing",
    }
    for inflight in (1, 16):
        shape = {"conns": DEVICES, "inflight": inflight}
        contestants = {
            "gateway": partial(on_gateway, bench, "ingest", **shape),
            "mosquitto": partial(peers.mosquitto, bench, "ingest", **shape),
            "script": partial(peers.mosquitto_with_script, bench, "ingest", **shape),
            "amqtt": partial(peers.amqtt, bench, "ingest", **shape),
        }
        if inflight == 1:
            contestants["rpc"] = partial(on_gateway, bench, "rpc", **shape)
        figures = bench.medians(contestants)
        ours = figures["gateway"]

        table = Table(f"`ingest -c {DEVICES} -i {inflight}`", *COLUMNS)
        table.add("**Gateway**, storing all", *cells(ours))
        for peer, name in names.items():
            theirs = figures[peer]
            ratio = ours["per_s"] / theirs["per_s"]
            share = f", storing {theirs['share']:.0%}" if "share" in theirs else ""
            table.add(name + share, *cells(theirs), f"{ratio:.2f} x")
        yield table

        if calls := figures.get("rpc"):
            ratio = calls["per_s"] / ours["per_s"]
            table = Table(f"`rpc -c {DEVICES} -i 1`", "A second", COLUMNS[1], "Against MQTT")
            table.add("**Gateway**, storing all", *cells(calls), f"{ratio:.2f} x")
            yield table


def cells(figures):
    waits = f"{figures['p50_ms']:.1f}, {figures['p99_ms']:.1f}" if "p50_ms" in figures else ""
    return f"{figures['per_s']:,.0f}", waits
