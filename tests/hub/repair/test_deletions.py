"""Deleting a range or a metric, and undoing it."""

import asyncio

import pytest

from gateway.hub.history.layout import DAY, FINEST, HOUR
from gateway.hub.repair import deletions

START = 20_000 * DAY
END = START + 3 * DAY


async def everything(owner):
    readings = await owner.call("query", "SELECT *, typeof(value) FROM readings ORDER BY metric, ts, value")
    rollups = "SELECT width, ts, min, max, round(mean, 6), count FROM rollups ORDER BY metric, width, ts"
    sensor = (await owner.sensors())["a"]
    return (
        readings,
        await owner.call("query", rollups),
        await owner.call("getStatistics", {"sensorId": "a"}, START, END, "hour"),
        await owner.call("describeSeries", {"sensorId": "a"}),
        [sensor.get(key) for key in ("metrics", "label", "silentAfter", "tags")],
    )


async def test_a_spike_goes_from_rollups_statistics_and_the_latest_value(owner):
    await owner.store("a", [(START, 20), (START + 60_000, 22), (START + 120_000, 999)], "°C")
    spike = "a", "value", START + 120_000, START + 120_001
    preview = await owner.call("deleteReadings", *spike, True)
    assert (preview["readings"], preview["id"], await owner.values("a")) == (1, None, [20, 22, 999])

    await owner.call("deleteReadings", *spike)
    assert await owner.values("a") == [20, 22]
    assert await owner.call("query", "SELECT DISTINCT max, count FROM rollups") == [{"max": 22, "count": 2}]
    assert (await owner.total("a", START, END))["max"] == 22
    latest = {"value": 22, "unit": "°C", "ts": START + 60_000}
    assert (await owner.sensors())["a"]["metrics"] == {"value": latest}
    assert (await owner.call("deleteReadings", *spike))["id"] is None


@pytest.mark.parametrize("deletion", [("deleteReadings", START + HOUR + 1, END), ("deleteMetric",)])
async def test_an_undo_after_a_restart_brings_back_exactly_what_was_there(owner, deletion):
    await owner.store("a", [(START + n * 100_000, n % 7 / 2) for n in range(1500)], "W")
    await owner.seal(START + DAY + HOUR)
    await owner.store("a", [(START + 2 * DAY, 1.5)], "kW")
    odd = [(START + 2 * DAY + 1, value) for value in (3, "idle", 2**60 + 1, 1.0, 0.1)]
    await owner.store("a", odd)
    await owner.call("setKind", "a", "value", "gauge")
    await owner.call("setCalibration", "a", "value", 2)
    await owner.call("setLabel", "a", "Attic")
    await owner.call("setTags", "a", {"room": "Attic"})
    before = await everything(owner)
    last = await owner.call("getHistory", {"sensorId": "a"}, START + 2 * DAY, END)

    done = await owner.call(deletion[0], "a", "value", *deletion[1:])
    assert (done["readings"], done["rollups"]) == (606, 300 if done["start"] is None else 287)
    assert await owner.call("query", "SELECT * FROM readings") == []
    await owner.restart()
    assert [each["id"] for each in await owner.call("listDeletions")] == [done["id"]]
    await owner.call("undoDeletion", done["id"])
    assert await everything(owner) == before
    assert await owner.call("getHistory", {"sensorId": "a"}, START + 2 * DAY, END) == last
    with pytest.raises(Exception, match="has been undone"):
        await owner.call("undoDeletion", done["id"])


async def test_only_whole_rollups_go_where_retention_has_taken_the_readings(owner):
    await owner.store("a", [(START + n * 60_000, n) for n in range(15)])
    await owner.seal(END)
    done = await owner.call("deleteReadings", "a", "value", START + 60_000, START + 2 * FINEST + 60_000)
    assert (done["readings"], done["rollups"]) == (0, 1)
    assert await owner.call("query", f"SELECT count FROM rollups WHERE width = {DAY}") == [{"count": 10}]


async def test_an_undo_keeps_what_has_come_since_and_doubles_nothing(owner):
    await owner.store("a", [(START, 1000), (START + 1, 2000)], "W")
    done = await owner.call("deleteMetric", "a", "value")
    await owner.store("a", [(START + 1, 2), (START + 2, 3)], "kW")
    await owner.call("undoDeletion", done["id"])
    assert await owner.values("a") == [1, 2, 3]


async def test_an_undo_follows_a_rename(owner):
    await owner.store("a", [(START, 1), (START + 1, 2)])
    done = await owner.call("deleteReadings", "a", "value", START, START + 1)
    await owner.call("renameSensor", "a", "b")
    await owner.call("undoDeletion", done["id"])
    assert await owner.values("b") == [1, 2]


@pytest.mark.parametrize("ending", ["deleteSensor", "deleteSecrets", "forgetDeletion", "time"])
async def test_nothing_is_left_of_a_deletion_that_is_final(clock, owner, ending):
    await owner.store("a", [(START, 1)], metric="kept")
    await owner.store("a", [(START + n, n) for n in range(300)])
    made = [
        await owner.call("deleteMetric", "a", "value"),
        await owner.call("deleteReadings", "a", "kept", 0, END),
    ]
    assert await owner.stored_rows()
    if ending == "time":
        await owner.gateway.pass_time(days=deletions.UNDO_DAYS, minutes=1)
        await owner.restart()
    elif ending == "forgetDeletion":
        for each in made:
            await owner.call(ending, each["id"])
    else:
        await owner.call(ending, *["a"] * (ending == "deleteSensor"))
    assert await owner.call("listDeletions") == []
    assert await owner.stored_rows() == 0


async def test_the_oldest_deletion_gives_way(owner, monkeypatch):
    monkeypatch.setattr(deletions, "MAX_DELETIONS", 2)
    await owner.store("a", [(START + n, n) for n in range(4)])
    for n in range(3):
        await owner.call("deleteReadings", "a", "value", START + n, START + n + 1)
    assert [each["start"] - START for each in await owner.call("listDeletions")] == [2, 1]


async def test_a_mistake_is_refused_with_its_cause(owner):
    await owner.store("a", [(START, 1)])
    with pytest.raises(Exception, match="start must be before end"):
        await owner.call("deleteReadings", "a", "value", START, START)
    with pytest.raises(Exception, match="has no metric 'nope'"):
        await owner.call("deleteMetric", "a", "nope")


async def test_importing_what_an_undo_is_bringing_back_doubles_nothing(owner, monkeypatch):
    sent = [(START + n * 1000, n) for n in range(10)]
    await owner.store("a", sent)
    deletion = await owner.call("deleteReadings", "a", "value", START, START + 5000)
    editor, imports = (await owner.history()).editor, []
    take_step = editor._take_step

    async def after_an_import(*arguments):
        if not imports:
            imports.append(asyncio.create_task(owner.store("a", sent)))
            await asyncio.wait(imports, timeout=0.2)  # it may rightly wait for the undo
        await take_step(*arguments)

    monkeypatch.setattr(editor, "_take_step", after_an_import)
    await owner.call("undoDeletion", deletion["id"])
    await imports[0]
    assert await owner.values("a") == list(range(10))
