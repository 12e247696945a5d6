"""Nothing is summed or relabelled across units, and every number comes back exactly."""

import sqlite3
from contextlib import closing

import pytest

from gateway.hub.history.tables import schema
from gateway.hub.series.readings import DAY_MS
from gateway.hub.series.units import conversion
from gateway.storage import DataFolder, Migrations, open_file
from gateway.testing import eventually
from tests.support.processes import run_gateway

AS_SENT = "SELECT metric, value, unit FROM readings ORDER BY ts"
THEN = 20_000 * DAY_MS


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (1.1, "kW", "W", 1100),
        (68, "°F", "°C", 20),
        (60, "Wmin", "Wh", 1),
        (1013, "mbar", "hPa", 1013),
        (36, "km/h", "m/s", 10),
        (2, "m3", "L", 2000),
        (40, "%RH", "%", 40),
        (3, "KWH", "kWh", 3),
        (3, "mW", "MW", 3e-9),
        (5, "℃", "°C", 5),
        (41, "ºF", "c", 5),
        (7, "Lux", "lx", 7),
        (2, "KW", "W", 2000),
        (1011, "mb", "hPa", 1011),
        (2, "mb", "KB", 2000),
        (1, "GiB", "MiB", 1024),
    ],
)
def test_conversions(value, source, target, expected):
    assert conversion(source, target)(value) == expected


@pytest.mark.parametrize(
    "units",
    [
        ("V", "%"),
        ("dBm", "mW"),
        ("°", "%"),
        ("deg", "%"),
        ("lqi", "dB"),
        ("9**9**9", "W"),
        ("W/dB", "W"),
        ("°C/h", "K"),
        ("nan", "W"),
        ("MB", "%"),
    ],
)
def test_what_cannot_be_converted(units):
    assert conversion(*units) is None and conversion(*reversed(units)) is None


async def test_watts_and_kilowatts_are_one_series_in_watts(hub, tmp_path):
    hub.call("setAlertRule", name="High", sensor="plug", metric="power", condition="above", threshold=1000)
    plug = await hub.device()
    for payload in ("850 W", "920 W", "1.25 kW"):
        await plug.report("plug/power", payload)
    for _ in range(2):
        latest, chart = hub.sensor("plug")["metrics"]["power"], hub.history("plug", "power", points=1)
        assert (latest["value"], latest["unit"], chart["unit"]) == (1250, "W", "W")
        assert (chart["points"][0]["max"], chart["points"][0]["mean"]) == (1250, pytest.approx(3020 / 3))
        assert hub.values("plug", "power") == [850, 920, 1250]
        hub.crash()
    assert hub.alert_events() == ["fired"]
    assert hub.call("query", "SELECT sum(mean * count) AS s FROM rollups WHERE width = 300000") == [
        {"s": 3020}
    ]
    sent = [("power", 850, "W"), ("power", 920, "W"), ("power", 1.25, "kW")]
    assert hub.server.rows(AS_SENT) == sent
    assert copied(hub, tmp_path) == sent


async def test_another_quantity_gets_another_series(hub):
    probe = await hub.device()
    for payload in ("2.9 V", "87 %", "86 %", "2.8"):
        await probe.report("probe/battery", payload)
    assert (hub.values("probe", "battery"), hub.values("probe", "battery (%)")) == ([2.9, 2.8], [87, 86])


async def test_a_series_takes_the_first_unit_that_it_is_given(hub):
    readings = [{"sensorId": "a", "value": v, "unit": u} for v, u in [(1, None), (2, "kW"), (3000, "W")]]
    hub.call("reportReadings", readings)
    assert hub.values("a", "value") == [1, 2, 3]


async def test_an_unsigned_counter_is_exact(hub, tmp_path):
    counts = [2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]
    meter = await hub.device()
    for count in counts:
        await meter.report("meter", {"count": count})
    hub.crash()
    assert (hub.values("meter", "count"), hub.latest("meter", "count")) == (counts, counts[-1])
    assert [int(value) for _, value, _ in copied(hub, tmp_path)] == counts


def copied(hub, folder):
    """The readings of another hub, after an export into it. Importing that twice adds nothing."""
    data, file = hub.server.data, folder / "all.csv"
    assert run_gateway("export", "--data", data, "--output", file).returncode == 0
    for target in ("copy", "copy", "default"):
        result = run_gateway("import", file, "--data", data, "--hub", target)
        assert result.returncode == 0, result.stderr
    rows = hub.server.rows(AS_SENT, hub="copy")
    assert hub.count() == len(rows)
    return rows


async def test_units_that_format_1_mixed_are_put_right(start_gateway, tmp_path):
    sent = [(850, None), (1.25, "kW"), (4, "A"), (920, None)] * 1500
    path = DataFolder(tmp_path / "data").instance_file("sensor-hub", "default")
    open_file(path, Migrations("history", schema.SCHEMA.steps[:1])).close()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("INSERT INTO series VALUES (1, 'plug', 'power', 'W', NULL)")
        rows = [(THEN + n * 60_000, value, unit) for n, (value, unit) in enumerate(sent)]
        file.executemany("INSERT INTO recent_points VALUES (1, ?, 0, ?, ?, 0)", rows)

    gateway = await start_gateway()
    await gateway.agent()
    await eventually(lambda: gateway.rows("SELECT * FROM gateway_series_to_upgrade") == [])
    assert gateway.rows(AS_SENT) == [("power (A)" if u == "A" else "power", v, u or "W") for v, u in sent]
    totals = """SELECT min(min), max(max), round(sum(mean * count)), sum(count)
        FROM rollups WHERE metric = 'power' GROUP BY width"""
    assert gateway.rows(totals) == [(850, 1250, 3020 * 1500, 4500)] * 3
    assert (await gateway.call("listSensors"))[0]["metrics"].keys() == {"power", "power (A)"}


async def test_an_upgrade_is_not_misled_by_a_stray_unit_or_one_that_went_back_and_forth(
    start_gateway, tmp_path
):
    path = DataFolder(tmp_path / "data").instance_file("sensor-hub", "default")
    open_file(path, Migrations("history", schema.SCHEMA.steps[:1])).close()
    freezer, room = [(-18, None)] * 5 + [(3, "%")], [(20, None)] * 3 + [(68, "°F")] * 3
    with closing(sqlite3.connect(path)) as file, file:
        for series, (name, sent) in enumerate({"freezer": freezer, "room": room}.items(), 1):
            file.execute("INSERT INTO series VALUES (?, ?, 't', '°C', NULL)", (series, name))
            rows = [(series, THEN + n * 60_000, value, unit) for n, (value, unit) in enumerate(sent)]
            file.executemany("INSERT INTO recent_points VALUES (?, ?, 0, ?, ?, 0)", rows)
        sealed = [(n * 86_400_000, value) for n, value in enumerate([20, 68], 19_000)]
        file.executemany(
            "INSERT INTO buckets VALUES (2, 300000, ?1, 1, ?2, ?2, ?2 / 4294967296.0, NULL, NULL, 1)", sealed
        )

    gateway = await start_gateway()
    await gateway.agent()
    await eventually(lambda: gateway.rows("SELECT * FROM gateway_series_to_upgrade") == [])
    extremes = "SELECT sensor_id, metric, min(min), max(max) FROM rollups GROUP BY 1, 2"
    assert gateway.rows(extremes) == [
        ("freezer", "t", -18, -18),
        ("freezer", "t (%)", 3, 3),
        ("room", "t", 68, 68),
    ]
    assert (await gateway.call("getHistory", {"sensorId": "freezer", "metric": "t"}))[0]["unit"] == "°C"


async def test_a_reading_with_no_unit_leaves_the_chart_its_unit(hub):
    plug = await hub.device()
    for payload in ("850 W", "1.5 kW", "900"):
        await plug.report("plug/power", payload)
    assert (hub.history("plug", "power")["unit"], hub.values("plug", "power")) == ("W", [850, 1500, 900])
