"""CPU time for small calls over one HTTP connection, in a hub with a long history and a part-full journal."""

import json
from contextlib import closing
from http.client import HTTPConnection

from tests.bench import archive
from tests.bench.harness import CheckFailed, cpu_seconds
from tests.bench.report import Table

_WARM_UP = 10


def measure(server, count, method, *arguments):
    """The cost of a call, and the result that all of them gave."""
    path, headers = f"/agents/sensor-hub/default/rpc/{method}", {"Authorization": f"Bearer {server.token()}"}
    with closing(HTTPConnection("127.0.0.1", server.port)) as link:

        def call():
            link.request("POST", path, json.dumps(arguments).encode(), headers)
            response = link.getresponse()
            if response.status != 200:
                raise CheckFailed(f"{method} answered {response.read()}")
            return response.read()

        answers = {call() for _ in range(_WARM_UP)}
        cpu = cpu_seconds(server)
        answers |= {call() for _ in range(count)}
        cpu = cpu_seconds(server) - cpu
    if len(answers) > 1:
        raise CheckFailed(f"{method} gave {len(answers)} different answers")
    return f"{cpu / count * 1e6:,.0f} µs", json.loads(answers.pop())["result"]


def run(bench):
    count, readings = bench.size(1_000, quick=20), archive.sizes(bench)[0]
    table = Table(f"A call over HTTP, with {readings:,} readings in the hub", "CPU time")
    with bench.gateway(prepare=archive.installer(bench, readings)) as server:

        def check(found, sensor_id, start=0):
            query = "SELECT count(*) FROM readings WHERE sensor_id = ? AND metric != 'seq' AND ts >= ?"
            if [(found,)] != (stored := server.rows(query, sensor_id, start)):
                raise CheckFailed(f"{sensor_id} has {stored[0][0]} readings, and not {found}")

        cost, _ = measure(server, count, "reportReading", "shed", 21.5)
        check(_WARM_UP + count, "shed")
        table.add("`reportReading`", cost)

        cost, rows = measure(server, count, "query", "SELECT 1 AS one")
        if rows != [{"one": 1}]:
            raise CheckFailed(f"SELECT 1 gave {rows}")
        table.add("`query` of `SELECT 1`", cost)

        start, end = archive.last_hour(server)
        series = {"sensorId": "load/d0", "metric": "temperature"}
        cost, (history,) = measure(server, count, "getHistory", series, start, end, 1)
        check(history["points"][0]["count"], "load/d0", start)
        table.add("`getHistory` of the last hour as one point", cost)
    yield table
