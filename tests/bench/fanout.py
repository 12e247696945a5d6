"""One publisher and 100 subscribers at QoS 0, counted in deliveries."""

from functools import partial

from tests.bench import peers
from tests.bench.harness import over_websocket
from tests.bench.ingest import COLUMNS, cells
from tests.bench.report import Table

SHAPE = {"conns": 100, "inflight": 32}


def on_gateway(bench):
    with bench.gateway() as server:
        result = bench.load("fanout", over_websocket(server), **SHAPE)
    return {name: result[name] for name in ("per_s", "p50_ms", "p99_ms")}


def run(bench):
    contestants = {"gateway": partial(on_gateway, bench)}
    if mosquitto := peers.installed(peers.mosquitto_name):
        contestants[mosquitto] = partial(peers.mosquitto, bench, "fanout", **SHAPE)
    contestants[peers.amqtt_name()] = partial(peers.amqtt, bench, "fanout", **SHAPE)
    figures = bench.medians(contestants)
    ours = figures.pop("gateway")
    table = Table("`fanout -c 100 -i 32`", *COLUMNS)
    table.add("**Gateway**", *cells(ours))
    for name, theirs in figures.items():
        ratio = ours["per_s"] / theirs["per_s"]
        table.add(name, *cells(theirs), f"{ratio:.2f} x")
    yield table
