"""The room that a reading takes, and the bytes that are written to store it."""

import random

from gateway.times import now_ms
from tests.bench.harness import CheckFailed
from tests.bench.ingest import DEVICES, on_gateway
from tests.bench.report import Table

PERIOD_MS = 10_000
CALL_READINGS = 10_000
# Its usual value, its spread, its decimals and its unit. Only a whole number takes less than 8 bytes.
METRICS = {
    "temperature": (21, 2, 2, "°C"),
    "humidity": (50, 8, 1, "%"),
    "pressure": (1010, 5, 2, "hPa"),
    "voltage": (3.1, 0.1, 3, "V"),
    "co2": (600, 90, None, "ppm"),
}


def readings(sensors, periods):
    chance, start = random.Random(0), now_ms() - periods * PERIOD_MS
    for period in range(periods):
        for sensor in range(sensors):
            ts = start + period * PERIOD_MS + sensor * PERIOD_MS // sensors
            for metric, (usual, spread, decimals, unit) in METRICS.items():
                value = round(chance.gauss(usual, spread), decimals)
                yield {"sensorId": f"room-{sensor}", "metric": metric, "value": value, "unit": unit, "ts": ts}


def bytes_per_reading(bench, sensors, periods):
    """Of the whole file, free pages and all, once a stop has moved the log into it."""
    count = sensors * periods * len(METRICS)
    with bench.gateway() as server:
        token, source = server.token(), readings(sensors, periods)
        while call := [reading for _, reading in zip(range(CALL_READINGS), source, strict=False)]:
            server.call(token, "reportReadings", call)
        server.stop()
        size = sum(path.stat().st_size for path in server.file().parent.iterdir())
        if (stored := server.rows("SELECT count(*) FROM readings")[0][0]) != count:
            raise CheckFailed(f"{stored:,} of {count:,} acknowledged readings are stored")
    return size / count


def run(bench):
    table = Table("One reading of each series every 10 s", "File size, a reading")
    for sensors, hours in bench.size([(10, 72), (200, 6)], quick=[(10, 6)]):
        size = bytes_per_reading(bench, sensors, hours * 3_600_000 // PERIOD_MS)
        label = f"{sensors * len(METRICS):,} series for {hours} hours"
        table.add(label, f"{size:.1f} bytes")
    yield table

    table = Table("Messages of two readings", "Written, a reading")
    for label, conns, inflight in (
        ("Each in a commit of its own, as in a quiet hub", 1, 1),
        (f"`ingest -c {DEVICES} -i 1`", DEVICES, 1),
        (f"`ingest -c {DEVICES} -i 16`", DEVICES, 16),
    ):
        written = on_gateway(bench, "ingest", conns=conns, inflight=inflight)["written"]
        table.add(label, f"{written:,.0f} bytes")
    yield table
