"""Devices publish at QoS 1, or call `reportReading`, as fast as they are answered."""

from functools import partial

from tests.bench import peers
from tests.bench.harness import allow_open_files
from tests.bench.report import Table
from tests.bench.stored import checked_load

DEVICES = 200
GATEWAY = "**Gateway**, storing all"
COLUMNS = ("A second", "Median, 99% (ms)", "Gateway against it")


def on_gateway(bench, mode, **shape):
    with bench.gateway() as server:
        return checked_load(bench, server, mode, **shape)


def with_formulas(bench, mode, **shape):
    """Each adds up two devices, so every message gives a result."""
    with bench.gateway() as server:
        admin = server.token()
        series = [{"sensorId": f"load/d{device}", "metric": "temperature"} for device in range(DEVICES)]
        server.call(admin, "reportReadings", [{**each, "value": 20} for each in series])
        for number, (a, b) in enumerate(zip(series[::2], series[1::2], strict=True)):
            server.call(admin, "setFormula", f"pair/{number}", "temperature", "a + b", {"a": a, "b": b})
        return checked_load(bench, server, mode, **shape)


def run(bench):
    crowd = bench.size(10_000, quick=500)
    allow_open_files(crowd + 1_000)
    others = {f"{peers.amqtt_name()}, storing nothing": peers.amqtt}
    mosquitto = {}
    if name := peers.installed(peers.mosquitto_name):
        mosquitto = {f"{name}, storing nothing": peers.mosquitto}
        others = {"Mosquitto and the script": peers.mosquitto_with_script} | others
    formulas = {f"Gateway, with {DEVICES // 2} formulas": with_formulas}
    yield compare(bench, mosquitto | others, conns=DEVICES, inflight=1)
    yield compare(bench, formulas | mosquitto | others, conns=DEVICES, inflight=16)
    yield compare(bench, mosquitto, conns=crowd, inflight=1)

    calls = bench.medians({GATEWAY: partial(on_gateway, bench, "rpc", conns=DEVICES)})[GATEWAY]
    table = Table(f"`rpc -c {DEVICES} -i 1`", *COLUMNS[:2])
    table.add(GATEWAY, *cells(calls))
    yield table


def compare(bench, others, **shape):
    contestants = {GATEWAY: on_gateway} | others
    figures = bench.medians(
        {name: partial(run, bench, "ingest", **shape) for name, run in contestants.items()}
    )
    table = Table("`ingest -c {conns} -i {inflight}`".format(**shape), *COLUMNS, "99% against the median")
    for name, its in figures.items():
        share = f", storing {its['share']:.0%}" if "share" in its else ""
        ratio = "" if name == GATEWAY else f"{figures[GATEWAY]['per_s'] / its['per_s']:.2f} x"
        spread = f"{its['p99_ms'] / its['p50_ms']:.1f} x" if "p50_ms" in its else ""
        table.add(name + share, *cells(its), ratio, spread)
    return table


def cells(figures):
    waits = f"{figures['p50_ms']:.1f}, {figures['p99_ms']:.1f}" if "p50_ms" in figures else ""
    return f"{figures['per_s']:,.0f}", waits
