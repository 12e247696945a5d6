"""The room that a reading takes, and the cost of batches, beside two time-series databases."""

import time
from collections import Counter
from functools import partial

from gateway.testing import wait_until
from tests.bench import datasets
from tests.bench.databases import Gateway, InfluxDB, VictoriaMetrics
from tests.bench.harness import CheckFailed, cpu_seconds
from tests.bench.peers import installed
from tests.bench.report import Table

BATCH = 5_000


def fill(database, readings):
    """The seconds that it took, and those of CPU time."""
    batches = [database.encode(readings[start : start + BATCH]) for start in range(0, len(readings), BATCH)]
    started, cpu = time.monotonic(), cpu_seconds(database)
    for batch in batches:
        database.write(batch)
    database.flush()
    return time.monotonic() - started, cpu_seconds(database) - cpu


def measure(database, readings):
    count = len(readings)
    with database.running():
        seconds, cpu = fill(database, readings)
        stored = Counter(database.values())
        size = database.size()
    exact = (stored & Counter(value for *_, value in readings)).total()
    if stored.total() != count or (isinstance(database, Gateway) and exact != count):
        raise CheckFailed(f"{database.name} has {stored.total():,} of {count:,} readings, {exact:,} exactly")
    share = "All" if exact == count else f"{exact * 1000 // count / 10}%"
    return f"{size / count:.2f}", f"{cpu / count * 1e6:.2f} µs", f"{count / seconds:,.0f}", share


def after_retention(bench, readings):
    """Every reading goes, which leaves its share of the rollups at all three widths."""
    with Gateway(bench).running() as database:
        fill(database, readings)
        server = database.server
        server.stop()
        server.env = {"GATEWAY_RETENTION_RAW_DAYS": "1"}
        server.start().call(server.token(), "listSensors")
        is_done = """SELECT NOT EXISTS (SELECT 1 FROM readings) AND NOT freelist_count
            AND NOT EXISTS (SELECT 1 FROM buckets WHERE sealed) FROM pragma_freelist_count"""
        wait_until(lambda: server.rows(is_done)[0][0], 120)
        size = database.size()
        counts = server.rows("SELECT sum(count) FROM rollups GROUP BY width")
    if counts != [(len(readings),)] * 3:
        raise CheckFailed(f"the rollups of {len(readings):,} readings count {counts}")
    return f"{size / len(readings):.2f}"


def run(bench):
    found = (installed(partial(kind, bench)) for kind in (Gateway, InfluxDB, VictoriaMetrics))
    databases = list(filter(None, found))
    household = bench.size({"devices": 10}, quick={"devices": 2, "days": 1})
    smaller = bench.size({"devices": 4}, quick={"devices": 1, "days": 1})
    slow = bench.size({"devices": 1_000, "days": 10}, quick={"devices": 100, "days": 1}) | {"period": 3_600}
    for title, make, size in (
        ("A household", datasets.friendly, household),
        ("Long floats", datasets.long_floats, smaller),
        ("Text", datasets.texts, smaller),
        ("Irregular times", datasets.irregular, smaller),
        ("Hourly readings", datasets.friendly, slow),
    ):
        readings = make(**size)
        heading = f"{title}: {len(readings):,} in {len({reading[:2] for reading in readings}):,} series"
        table = Table(heading, "Bytes a reading", "CPU time, a reading", "A second", "Values exact")
        for database in databases:
            is_able = database.stores_text or make is not datasets.texts
            table.add(database.name, *(measure(database, readings) if is_able else ["Stores no text"]))
        if size is household:
            table.add(
                f"{Gateway.name}, once retention has left only rollups", after_retention(bench, readings)
            )
        yield table
