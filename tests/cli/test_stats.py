import csv
import io
import json

from tests.support.processes import run_gateway

MARCH = 1_772_323_200_000  # 2026-03-01, in UTC


def test_a_cold_rooms_report_with_a_gateway_and_without(serve):
    server = serve()
    token = server.token()
    records = [
        {"sensorId": "cold-room", "metric": metric, "ts": MARCH + n * 600_000, "value": value, "unit": unit}
        for n in range(2 * 144 + 1)
        for metric, value, unit in [
            ("temperature", 10 if n < 3 else -1 if n == 200 else 4, "°C"),
            ("humidity", 80, "%"),
            ("door", "=1+1" if n < 6 else "shut", None),
        ]
    ]
    server.call(token, "importReadings", records)
    server.call(token, "declareSensor", "cold-room", "@Cold room", {"site": "Shop"})

    def stats(*arguments):
        return run_gateway("stats", *arguments, "--timezone", "UTC", "--data", server.data)

    limits = ("--metric", "temperature", "--low", "2", "--high", "8")
    table = stats("cold room", "--start", "2026-02-28", "--end", "2026-03-03", *limits).stdout
    assert table.splitlines() == [
        "From 2026-02-28 00:00+00:00 to 2026-03-03 00:00+00:00, in UTC",
        "",
        "cold-room (@Cold room): temperature",
        "Period      Min °C  Average °C  Max °C  Minutes below  Minutes above  Covered",
        "2026-02-28                                                                 0%",
        "2026-03-01    4.00        4.12   10.00           0.00          30.00     100%",
        "2026-03-02   -1.00        3.97    4.00          10.00           0.00     100%",
        "Total        -1.00        4.05   10.00          10.00          30.00    66.6%",
    ]
    server.stop()

    sheet = stats("--tag", "site=Shop", "--during", "2026-03-01", "--by", "all", "--csv").stdout
    rows = list(csv.DictReader(io.StringIO(sheet.removeprefix("\ufeff"))))
    assert [(row["label"], row["metric"], row["state"], row["hours"], row["max"]) for row in rows] == [
        ("'@Cold room", "door", "'=1+1", "1.0", ""),
        ("'@Cold room", "door", "shut", "23.0", ""),
        ("'@Cold room", "humidity", "", "", "80.0"),
        ("'@Cold room", "temperature", "", "", "10.0"),
    ]
    [report] = json.loads(stats("cold-room", "--during", "March 2026", *limits, "--json").stdout)
    assert (len(report["periods"]), report["total"]["minutesAbove"]) == (31, 30)

    assert "humidity (%), temperature (°C)" in stats("--last", "month", "--high", "8").stderr
    assert "only one of" in stats("--last", "month", "--this", "week").stderr
    assert "room=Kitchen" in stats("--tag", "Shop").stderr
