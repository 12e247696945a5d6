"""One device with one message in flight, against the least that a durable answer can cost."""

import sqlite3
import statistics
import time
from contextlib import closing
from functools import partial

from tests.bench.ingest import on_gateway
from tests.bench.report import Table


def bare_commit(bench):
    """The same two readings, appended to a table with no index."""
    waits = []
    with (
        bench.scratch() as folder,
        closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as file,
    ):
        file.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
               CREATE TABLE readings (series, ts, value)"""
        )
        end = time.monotonic() + bench.seconds
        while (started := time.monotonic()) < end:
            file.execute("INSERT INTO readings VALUES (1, ?1, 21.5), (2, ?1, ?1)", (len(waits),))
            waits.append((time.monotonic() - started) * 1000)
    return {"p50_ms": statistics.median(waits), "p99_ms": statistics.quantiles(waits, n=100)[-1]}


def run(bench):
    figures = bench.medians(
        {"bare": partial(bare_commit, bench), "gateway": partial(on_gateway, bench, "ingest", conns=1)}
    )
    bare, ours = ([f"{each[name]:.3f} ms" for name in ("p50_ms", "p99_ms")] for each in figures.values())
    ratio = figures["gateway"]["p50_ms"] / figures["bare"]["p50_ms"]
    table = Table("`ingest -c 1 -i 1`", "Median", "99%", "Against the commit")
    table.add("A bare SQLite commit", *bare)
    table.add("**Gateway**, from PUBLISH to PUBACK", *ours, f"{ratio:.2f} x")
    yield table
