"""A year as a chart and by day, a query of an hour, and the time to start, at two sizes of history."""

import statistics
import time
from functools import partial

from gateway.times import now_ms
from tests.bench import archive
from tests.bench.harness import CheckFailed
from tests.bench.report import Table

POINTS = 1_000
ZONES = ("Europe/Berlin", "Asia/Kathmandu")  # the second's days do not start on a whole hour
# A series of each kind, a day's figure, and what that should be.
KINDS = {
    "gauge": (archive.CHARTED, lambda day: day["average"], 20),
    "counter": (archive.COUNTER, lambda day: day["increase"], archive.KWH_A_DAY),
    "state": (archive.STATE, lambda day: day["durations"].get("1", 0) / 86_400, archive.SHARE_ON),
}


def milliseconds(action, times):
    spans = []
    for _ in range(times):
        started = time.monotonic()
        action()
        spans.append((time.monotonic() - started) * 1000)
    return statistics.median(spans)


def year_by_day(server, token, kind, zone):
    series, figure, expected = KINDS[kind]
    now = now_ms()
    (year,) = server.call(token, "getStatistics", [series], now - archive.YEAR_MS, now, "day", zone)
    if year["kind"] != kind or len(year["points"]) < 365:
        raise CheckFailed(f"the {kind} is taken for a {year['kind']}, with {len(year['points'])} days")
    if abs((mean := statistics.mean(map(figure, year["points"]))) / expected - 1) > 0.02:
        raise CheckFailed(f"the {kind}'s days average {mean}, not {expected}")


def measure(bench, readings):
    with bench.gateway(prepare=archive.installer(bench, readings)) as server:
        token = server.token()

        def chart():
            now = now_ms()
            (year,) = server.call(token, "getHistory", archive.CHARTED, now - archive.YEAR_MS, now, POINTS)
            counted = sum(point["count"] for point in year["points"])
            if len(year["points"]) < POINTS * 0.9 or counted < readings // archive.CHARTED_SHARE * 0.99:
                raise CheckFailed(f"the chart has {len(year['points'])} points, of {counted:,} readings")

        start, _ = archive.last_hour(server)
        in_hour = server.rows(
            "SELECT count(*) FROM readings_by_chunk WHERE chunk_end >= ?1 AND ts >= ?1", start
        )

        def query():
            sql = f"SELECT count(value) AS count, avg(value) FROM readings WHERE ts >= {start}"
            if [(counted := server.call(token, "query", sql)[0]["count"],)] != in_hour:
                raise CheckFailed(f"the query counts {counted:,} of {in_hour[0][0]:,} readings")

        def restart():
            server.kill()
            server.start().call(token, "reportReading", "shed", 21.5)

        return {
            f"A year in {POINTS:,} points": milliseconds(chart, bench.size(21, quick=3)),
            **{
                f"A year by day of a {kind}, in {zone}": milliseconds(
                    partial(year_by_day, server, token, kind, zone), bench.size(21, quick=3)
                )
                for kind in KINDS
                for zone in ZONES
            },
            "A `query` of the mean of all series' last hour": milliseconds(query, bench.size(9, quick=1)),
            "From `kill -9` to a stored reading": milliseconds(restart, bench.size(5, quick=1)),
        }


def run(bench):
    sizes = archive.sizes(bench)
    short, long = (measure(bench, readings) for readings in sizes)
    table = Table("Readings in the hub", *(f"{readings:,}" for readings in sizes), "Ratio")
    for name in short:
        table.add(
            name, f"{short[name]:,.0f} ms", f"{long[name]:,.0f} ms", f"{long[name] / short[name]:.2f} x"
        )
    yield table
