"""Renaming a sensor, and merging one into another."""

import asyncio

import pytest

from gateway.hub.history.layout import DAY, HOUR
from gateway.times import now_ms

START = 20_000 * DAY
END = START + 9 * DAY


def hourly(first_hour, values):
    return [(START + (first_hour + n) * HOUR, value) for n, value in enumerate(values)]


async def test_history_label_tags_tiles_and_tariffs_follow(owner):
    await owner.store("meter", hourly(0, range(5)), "kWh")
    await owner.store("old", hourly(0, [2] * 5))
    await owner.call("setTariff", "meter", "value", {"rates": [{"series": {"sensorId": "old"}}]})
    await owner.call("setLabel", "old", "Price")
    await owner.call("setTags", "old", {"site": "Home"})
    tile = {"id": "t", "title": "old", "series": [{"sensorId": "old", "metric": "value"}]}
    (await owner.gateway.agent()).set_state({"boards": [{"id": "b", "tiles": [tile]}]})

    assert (await owner.call("renameSensor", "old", "new", True))["isMerge"] is False
    await owner.call("renameSensor", "old", "new")
    for _ in range(2):
        sensors = await owner.sensors()
        assert sorted(sensors) == ["meter", "new"]
        assert (sensors["new"]["label"], sensors["new"]["tags"]) == ("Price", {"site": "Home"})
        assert await owner.values("new") == [2] * 5
        assert (await owner.total("meter", START, END))["cost"] == pytest.approx(8)
        (board,) = (await owner.gateway.agent()).state["boards"]
        assert board["tiles"] == [tile | {"series": [{"sensorId": "new", "metric": "value"}]}]
        await owner.restart()
    with pytest.raises(Exception, match="renamed to 'new'"):
        await owner.values("old")


async def test_calls_and_imports_follow_a_chain_of_renames_and_a_rename_back(owner):
    await owner.call("reportReading", "a", 1)
    await owner.call("renameSensor", "a", "b")
    await owner.call("renameSensor", "b", "c")
    await owner.call("reportReading", "a", 2)
    for _ in range(2):
        await owner.store("b", [(START, 0)])
    await owner.call("renameSensor", "c", "a")
    await owner.call("reportReading", "c", 3)
    assert await owner.call("listFormerIds") == {"b": "a", "c": "a"}
    assert (list(await owner.sensors()), await owner.values("a")) == (["a"], [0, 1, 2, 3])

    await owner.call("forgetFormerId", "b")
    await owner.call("reportReading", "b", 4)
    await owner.call("deleteSensor", "a")
    assert (list(await owner.sensors()), await owner.call("listFormerIds")) == (["b"], {})


async def test_a_merge_converts_units_and_keeps_another_quantity_apart(owner):
    await owner.store("old", hourly(0, [1.5, 2, 2.5, 3]), "kW", "power")
    await owner.store("old", hourly(0, [80]), "%", "battery")
    await owner.store("old", hourly(0, ["v1"]), metric="firmware")
    await owner.store("new", hourly(3, [3000, 3500]), "W", "power")
    await owner.store("new", hourly(3, [3.1]), "V", "battery")
    await owner.call("setKind", "old", "power", "gauge")
    await owner.seal(START + 2 * HOUR)
    await owner.call("renameSensor", "old", "new")

    assert sorted((await owner.sensors())["new"]["metrics"]) == [
        "battery",
        "battery (%)",
        "firmware",
        "power",
    ]
    rollups = f"SELECT mean, count FROM rollups WHERE metric = 'power' AND width = {HOUR} ORDER BY ts"
    expected = [{"mean": pytest.approx(watts), "count": 1} for watts in range(1500, 4000, 500)]
    assert await owner.call("query", rollups) == expected
    sent = await owner.call("query", "SELECT value, unit FROM readings WHERE metric = 'power' ORDER BY ts")
    assert [tuple(row.values()) for row in sent] == [(2.5, "kW"), (3000, "W"), (3500, "W")]
    (details,) = await owner.call("describeSeries", {"sensorId": "new", "metric": "power"})
    assert details["chosenKind"] == "gauge"


async def test_each_history_keeps_its_own_calibration(owner):
    await owner.store("old", hourly(0, [20.5]), "°C")
    await owner.store("new", hourly(1, [20]), "°C")
    await owner.call("setCalibration", "old", "value", 1, -1)
    await owner.call("setCalibration", "new", "value", 1, 2)
    await owner.call("renameSensor", "old", "new")
    assert await owner.values("new") == [19.5, 22]


@pytest.mark.parametrize("is_sealed", [False, True])
@pytest.mark.parametrize(
    ("first_hour", "level", "increase"),
    [
        (26, 3, 47),  # it looks like a reset
        (26, 5100, 47),  # like a busy hour
        (26, 5020, 47),  # like a small step back
        (26, 90_000, 47),
        (26, 5026, 50),  # the same meter under a new name
        (19.5, 3, 43),  # both ran for a while
        (19.5, 5019.5, 43.5),
    ],
)
async def test_the_jump_to_a_new_meter_adds_nothing(owner, first_hour, level, increase, is_sealed):
    await owner.store("old", hourly(0, range(5000, 5024)), "kWh")
    await owner.store(
        "new", [(int(ts), v) for ts, v in hourly(first_hour, [level + n for n in range(25)])], "kWh"
    )
    if is_sealed:
        await owner.seal(END)
    await owner.call("renameSensor", "old", "new")
    assert (await owner.total("new", START, END))["increase"] == pytest.approx(increase)


async def test_the_dead_sensors_outage_ends_where_its_replacement_begins(owner):
    await owner.store("old", hourly(0, ["on"]))
    await owner.store("new", hourly(5, ["off"]))
    (await owner.history()).outages.begin("old", START + 2 * HOUR)
    await owner.call("renameSensor", "old", "new")
    assert (await owner.total("new", START, START + 8 * HOUR))["durations"] == {"on": 7200, "off": 10_800}


async def test_a_declared_sensor_can_take_over_a_history(owner):
    await owner.call("reportReading", "old", 1, "value", now_ms())
    await owner.call("declareSensor", "new")
    await owner.call("renameSensor", "old", "new")
    assert await owner.values("new") == [1]
    with pytest.raises(Exception, match="same as the old"):
        await owner.call("renameSensor", "new", "new")


async def test_a_formula_that_is_set_under_a_former_id_goes_to_the_new_one(owner):
    await owner.call("reportReading", "old", 1)
    await owner.call("renameSensor", "old", "new")
    await owner.call("setFormula", "old", "twice", "2 * a", {"a": {"sensorId": "new"}})
    assert (list(await owner.sensors()), await owner.values("new", "twice")) == (["new"], [2])


async def test_no_reading_is_lost_that_comes_during_a_merge_or_a_deletion_that_is_undone(owner):
    agent = await owner.gateway.agent()
    sent = 0

    async def keep_reporting():
        nonlocal sent
        while True:
            agent.report_reading("old", sent)
            sent += 1
            await asyncio.sleep(0.0005)

    await owner.store("new", hourly(0, [-1]))
    device = asyncio.create_task(keep_reporting())
    await owner.call("renameSensor", "old", "new")
    deletion = await owner.call("deleteMetric", "new", "value")
    await owner.call("undoDeletion", deletion["id"])
    device.cancel()
    assert (await owner.sensors())["new"]["metrics"]["value"]["value"] == sent - 1
    await owner.restart()
    rows = await owner.call("query", "SELECT value FROM readings ORDER BY value")
    assert [row["value"] for row in rows] == list(range(-1, sent))
    counts = await owner.call("query", f"SELECT sum(count) AS n FROM rollups WHERE width = {DAY}")
    assert counts == [{"n": sent + 1}]


async def test_a_merge_warns_of_a_tariff_that_would_give_way(owner):
    for sensor, price in (("old", 0.2), ("new", 0.3)):
        await owner.store(sensor, hourly(0, [1, 2]), "kWh")
        await owner.call("setTariff", sensor, "value", {"rates": [{"price": price}]})
    (warning,) = (await owner.call("renameSensor", "old", "new", True))["warnings"]
    assert warning == "The tariff of 'new' will price all of the history of 'value'."
