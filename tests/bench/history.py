"""A chart of a year, and the time to start, at one and ten times the history."""

import statistics
import time

from gateway.times import now_ms
from tests.bench import archive
from tests.bench.harness import CheckFailed
from tests.bench.report import Table

POINTS = 1_000


def milliseconds(action, times):
    spans = []
    for _ in range(times):
        started = time.monotonic()
        action()
        spans.append((time.monotonic() - started) * 1000)
    return statistics.median(spans)


def measure(bench, readings):
    with bench.gateway(prepare=archive.installer(bench, readings)) as server:
        token = server.token()

        def chart():
            now = now_ms()
            (year,) = server.call(token, "getHistory", archive.CHARTED, now - archive.YEAR_MS, now, POINTS)
            counted = sum(point["count"] for point in year["points"])
            if len(year["points"]) < POINTS * 0.9 or counted < readings // archive.CHARTED_SHARE * 0.99:
                raise CheckFailed(f"the chart has {len(year['points'])} points, of {counted:,} readings")

        def restart():
            server.kill()
            server.start().call(token, "reportReading", "shed", 21.5)

        return milliseconds(chart, 21), milliseconds(restart, bench.size(5, quick=1))


def run(bench):
    small, large = archive.sizes(bench)
    (chart, start), (long_chart, long_start) = measure(bench, small), measure(bench, large)
    table = Table("Readings in the hub", f"{small:,}", f"{large:,}", "Ratio")
    ratio = long_chart / chart
    table.add(f"A year in {POINTS:,} points", f"{chart:.0f} ms", f"{long_chart:.0f} ms", f"{ratio:.2f} x")
    ratio = long_start / start
    times = f"{start:,.0f} ms", f"{long_start:,.0f} ms"
    table.add("From `kill -9` to a stored reading", *times, f"{ratio:.2f} x")
    yield table
