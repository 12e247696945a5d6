"""Every way of reading a series gives the same calibrated numbers, and what the device sent is kept."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway import SensorHub
from gateway.hub.history.arrays import transformed
from gateway.hub.history.tables import schema
from gateway.hub.series.calibration import Linear
from gateway.hub.series.units import linear_conversion
from gateway.storage import DataFolder, Migrations, open_file
from gateway.times import now_ms

HOUR = 3_600_000
THEN = (now_ms() // HOUR - 100) * HOUR
SERIES = {"sensorId": "a", "metric": "t"}


async def store(gateway, values, unit, step=HOUR // 4):
    records = [SERIES | {"value": v, "ts": THEN + n * step, "unit": unit} for n, v in enumerate(values)]
    await gateway.call("importReadings", records)


async def latest(gateway):
    shown = (await gateway.call("listSensors"))[0]["metrics"]["t"]
    return shown["value"], shown["unit"]


async def charted(gateway):
    [history] = await gateway.call("getHistory", SERIES, 0)
    return [point["value"] for point in history["points"]], history["unit"]


async def total(gateway, hours, *levels):
    [answer] = await gateway.call("getStatistics", SERIES, THEN, THEN + hours * HOUR, "all", None, *levels)
    return answer["points"][0]


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (20.3, "°C", "°F", 68.54),
        (68, "°F", "°C", 20),
        (32, "°F", "°C", 0),
        (-273.15, "°C", "K", 0),
        (1.1, "kW", "W", 1100),
        (90, "Wmin", "Wh", 1.5),
        (123456789.123, "Wh", "kWh", 123456.789123),
        (36, "km/h", "m/s", 10),
    ],
)
def test_a_conversion_leaves_no_stray_digits(value, source, target, expected):
    assert linear_conversion(source, target)(value) == expected


def test_hertz_are_not_taken_for_radians_a_second():
    assert linear_conversion("Hz", "rpm") is None


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(-1e12, 1e12), st.floats(-1e12, 1e12))
def test_an_array_is_calibrated_just_as_one_number_is(number, scale, offset):
    by = Linear(scale, offset)
    assert transformed(np.array([number]), by)[0] == pytest.approx(by(number), rel=1e-11, abs=0)


async def test_past_and_future_are_calibrated_and_converted_until_that_is_undone(start_gateway):
    gateway = await start_gateway()
    await store(gateway, [10.5, "error", 20.8], "°C")
    await gateway.call("setCalibration", "a", "t", 1, -0.5)
    await gateway.call("setUnit", "a", "t", "F")
    assert await latest(gateway) == (68.54, "°F")
    await (await gateway.mqtt()).publish("a", json.dumps({"t": 30.5}))
    for _ in range(2):
        assert await latest(gateway) == (86, "°F")
        assert await charted(gateway) == ([50, "error", 68.54, 86], "°F")
        assert (await gateway.call("getCalibration", "a", "t"))["uncalibrated"] == 30.5
        gateway = await start_gateway()
    assert gateway.rows("SELECT value, unit FROM readings WHERE ts = ?", THEN) == [(10.5, "°C")]

    await gateway.call("setUnit", "a", "t", None)
    assert await charted(gateway) == ([10, "error", 20.3, 30], "°C")
    await gateway.call("setCalibration", "a", "t")
    assert await charted(gateway) == ([10.5, "error", 20.8, 30.5], "°C")
    assert (await latest(gateway))[0] == 30.5


async def test_a_unit_labels_a_series_that_has_none_and_can_put_a_wrong_one_right(gateway):
    await store(gateway, [68], None)
    for unit, convert, expected in [
        ("V", True, (68, "V")),
        ("°C", True, (68, "°C")),
        ("°F", False, (68, "°F")),
        ("°C", True, (20, "°C")),
        ("°F", True, (68, "°F")),
        (None, True, (68, None)),
    ]:
        await gateway.call("setUnit", "a", "t", unit, convert)
        assert await latest(gateway) == expected


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("setUnit", ["a", "t", "kW"]), "°C cannot be converted to kW"),
        (("setCalibration", ["a", "t", 0]), "cannot be 0"),
        (("setCalibration", ["a", "t", 1e300]), "scale"),
        (("setCalibration", ["a", "mode", 2]), "is text"),
    ],
)
async def test_what_makes_no_sense_is_refused(gateway, call, reason):
    await store(gateway, [20], "°C")
    await gateway.call("reportReading", "a", "eco", "mode")
    status, answer = await gateway.post(*call)
    assert status == 400 and reason in json.dumps(answer, ensure_ascii=False)
    assert await latest(gateway) == (20, "°C")


async def test_a_message_that_comes_again_is_stored_once(start_gateway):
    gateway, message = await start_gateway(), json.dumps({"ts": now_ms() - 1000, "t": 1 / 3})
    await (await gateway.mqtt()).publish("a", message)
    await gateway.call("setCalibration", "a", "t", 7, 1)
    for _ in range(2):
        await (await gateway.mqtt()).publish("a", message)
        gateway = await start_gateway()
    assert gateway.rows("SELECT value FROM readings") == [(1 / 3,)]


async def test_a_negative_scale_turns_a_gauge_over(gateway):
    await store(gateway, [10, 10, 10, 30, 30], "cm")
    await gateway.call("setCalibration", "a", "t", -1, 100)  # from the distance to the water, its depth
    point = await total(gateway, 1, 80, 90)
    assert [point[name] for name in ("min", "max", "average", "integral")] == [70, 90, 85, 85]
    assert (point["below"], point["above"]) == (900, 0)
    [history] = await gateway.call("getHistory", SERIES, THEN, THEN + HOUR, 1)
    assert [history["points"][0][n] for n in ("min", "max", "mean", "average", "last")] == [
        70,
        90,
        85,
        85,
        70,
    ]


@pytest.mark.parametrize(("sign", "scale", "expected"), [(1, 2, 24), (1, -2, -24), (-1, -2, 24)])
async def test_a_counter_takes_no_offset_and_still_resets(gateway, sign, scale, expected):
    await store(gateway, [sign * 1000 * v for v in (*range(100, 107), *range(1, 7))], "Wh", HOUR)
    await gateway.call("setCalibration", "a", "t", scale, 5_000_000)
    await gateway.call("setUnit", "a", "t", "kWh")
    assert (await total(gateway, 12))["increase"] == expected


async def test_an_inverted_contact_has_its_times_swapped(gateway):
    await store(gateway, [1, 0, 0, 0, 0], None)
    await gateway.call("setCalibration", "a", "t", -1, 1)
    assert (await total(gateway, 1))["durations"] == {"0": 900, "1": 2700}


async def test_another_unit_changes_no_cost(gateway):
    await store(gateway, [1, 2, 3], "m³", HOUR)
    for price, unit in [(4, "L"), (0.004, None)]:  # each per the unit that is then shown
        await gateway.call("setTariff", "a", "t", {"rates": [{"price": price}]})
        assert (await total(gateway, 2))["cost"] == 8
        await gateway.call("setUnit", "a", "t", unit)
        assert (await total(gateway, 2))["cost"] == 8


async def test_watchers_and_hooks_get_what_is_shown(start_gateway):
    hooked = []

    class Hub(SensorHub):
        def on_readings(self, readings, now):
            hooked.extend((reading.value, reading.unit) for reading in readings)

    gateway = await start_gateway(Hub)
    await store(gateway, [900], "W")
    await gateway.call("setUnit", "a", "t", "kW")
    watcher = await gateway.web(protocol="false")
    await watcher.result("watchReadings")
    await gateway.call("reportReading", "a", 1500, "t")
    (record,) = (await watcher.receive())["result"]
    assert hooked == [(record["value"], record["unit"])] == [(1.5, "kW")]
    assert (await gateway.call("importReadings", [record]))["known"] == 1


async def test_a_unit_that_format_1_stored_converts_nothing_and_can_be_converted(start_gateway, tmp_path):
    path = DataFolder(tmp_path / "data").instance_file("sensor-hub", "default")
    open_file(path, Migrations("history", schema.SCHEMA.steps[:1])).close()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("INSERT INTO series VALUES (1, 'a', 't', '°C', '°F')")
        file.execute("INSERT INTO recent_points VALUES (1, ?, 0, 68, NULL, 0)", (THEN,))
    gateway = await start_gateway()
    assert await latest(gateway) == (68, "°F")
    await gateway.call("setUnit", "a", "t", "°C")
    assert await charted(gateway) == ([20], "°C")
