"""Rules, mutes, holds and alerts follow a sensor that is renamed or merged."""

import pytest

SILENT = {"condition": "silent", "threshold": None, "holdSeconds": 600}


@pytest.mark.parametrize("selection", [{"sensor": "a"}, {"sensor": "#", "tags": {"room": "Hall"}}])
@pytest.mark.parametrize("is_merge", [False, True])
async def test_an_alert_goes_on_firing_under_the_new_id(hub, selection, is_merge):
    if is_merge:
        await hub.report(35, sensor="b")
    await hub.report(31)
    await hub.call("setTags", "a", {"room": "Hall"})
    await hub.rule(**selection)
    await hub.call("muteAlert", "hot", "a")
    await hub.call("renameSensor", "a", "b")
    await hub.restart()
    assert [(a["id"], a["sensorId"], a["muted"]) for a in await hub.call("listAlerts")] == [(1, "b", True)]
    assert [mute["sensorId"] for mute in (await hub.call("listAlertRules"))[0]["mutes"]] == ["b"]
    await hub.report(20, sensor="b")
    history = await hub.call("getAlertHistory", sensorId="b")
    assert [event["event"] for event in history] == ["resolved", "muted", "fired"]


async def test_a_pattern_covers_a_sensor_by_its_new_id(hub):
    await hub.report(31, sensor="shed/a")
    for name in ("shed", "barn"):
        await hub.rule(name, sensor=f"{name}/+")
    await hub.call("renameSensor", "shed/a", "barn/a")
    assert [alert["rule"] for alert in await hub.call("listAlerts")] == ["barn"]
    assert "the sensor is now barn/a" in await hub.messages()


@pytest.mark.parametrize("rule", [{"holdSeconds": 600}, SILENT])
async def test_the_time_so_far_still_counts(hub, rule):
    await hub.rule(**rule)
    await hub.report(31)
    await hub.wait(400)
    await hub.call("renameSensor", "a", "b")
    await hub.wait(199)
    assert await hub.events() == []
    await hub.wait(2)
    assert await hub.firing() == ["b"]


@pytest.mark.parametrize("sensor", ["a", "#"])
@pytest.mark.parametrize("rule", [{}, SILENT])
async def test_a_dead_sensor_s_alert_ends_with_its_replacement(hub, rule, sensor):
    await hub.rule(sensor=sensor, **rule)
    await hub.report(31)
    await hub.wait(700)
    await hub.report(20, sensor="b")
    await hub.call("renameSensor", "a", "b")
    await hub.wait(1)
    assert await hub.events() == ["fired", "resolved"]
    await hub.report(31, sensor="b")
    await hub.wait(700)
    assert await hub.firing() == ["b"]


async def test_two_alerts_become_one(hub):
    await hub.rule(sensor="#")
    for sensor in "ab":
        await hub.report(31, sensor=sensor)
    await hub.call("renameSensor", "a", "b")
    assert (await hub.firing(), await hub.events()) == (["b"], ["fired", "fired", "resolved"])


async def test_a_total_goes_on_through_a_replaced_meter(hub):
    await hub.rule(condition="total", threshold=10, period="year")
    for sensor, value in (("a", 500), ("a", 511), ("b", 0), ("b", 1)):
        await hub.report(value, sensor=sensor, unit="kWh")
        await hub.wait(1)
    await hub.call("renameSensor", "a", "b")
    await hub.wait(2)
    assert (await hub.firing(), await hub.events()) == (["b"], ["fired"])


async def test_a_limit_keeps_its_meaning_for_a_replacement_in_another_unit(hub):
    await hub.rule()
    await hub.report(20, unit="°C")
    await hub.wait(1)
    await hub.report(70, sensor="b", unit="°F")
    await hub.call("renameSensor", "a", "b")
    await hub.report(87, sensor="b", unit="°F")
    assert await hub.messages() == ["value is 87 °F, above 86 °F"]


async def test_what_an_alert_switched_on_is_switched_off(hub):
    on, off = ({"topic": "fans/{sensorId}/speed", "payload": speed} for speed in "30")
    await hub.rule(onFire=on, onResolve=off)
    await hub.report(31)
    await hub.call("renameSensor", "a", "b")
    await hub.report(20, sensor="b")
    await hub.wait()
    rows = await hub.call("query", "SELECT sensor_id, value FROM readings WHERE metric = 'speed'")
    assert [tuple(row.values()) for row in rows] == [("fans/a", 3), ("fans/a", 0)]


async def test_a_merge_into_an_older_sensor_goes_by_the_latest_reading(hub):
    await hub.report(20, sensor="b")
    await hub.wait(10)
    await hub.report(31)
    await hub.rule()
    await hub.call("renameSensor", "a", "b")
    assert (await hub.firing(), await hub.events()) == (["b"], ["fired"])
