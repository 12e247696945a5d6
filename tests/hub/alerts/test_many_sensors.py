"""Work on many sensors takes many turns, and anything may happen in between."""

import asyncio

import pytest

from gateway import pacing
from gateway.hub.alerts import Alerts
from gateway.hub.sensors import SensorList, Sensors
from gateway.testing import eventually

NAMES = [f"s/{number:03}" for number in range(120)]


@pytest.fixture
async def alerts(hub, monkeypatch):
    await hub.call("reportReadings", [{"sensorId": name, "value": 40} for name in NAMES])
    monkeypatch.setattr(pacing, "TURN_SECONDS", 0)
    return hub.agent.get_feature(Alerts)


async def part_way(hub, work):
    """Gives the task once it has fired or resolved some alerts, but not all."""
    task = asyncio.create_task(work)
    await eventually(lambda: 0 < len(hub.agent.state["alerts"]) < len(NAMES))
    return task


async def test_readings_and_deletions_during_a_new_rule_count(hub, alerts):
    task = await part_way(hub, alerts.set_alert_rule("hot", "#", "above", 30))
    await hub.call("reportReadings", [{"sensorId": name, "value": 20} for name in (NAMES[0], NAMES[-1])])
    await hub.call("deleteSensor", NAMES[-2])
    await task
    assert await hub.firing() == NAMES[1:-2]


async def test_a_rule_that_is_being_deleted_fires_no_more(hub, alerts):
    await hub.rule(sensor="#")
    task = await part_way(hub, alerts.delete_alert_rule("hot"))
    await hub.report(50, sensor=NAMES[0])
    await task
    assert await hub.firing() == []
    assert (await hub.events()).count("fired") == len(NAMES)


async def test_a_rule_that_waits_for_its_turn_keeps_its_destination(hub, alerts, webhook):
    first = await part_way(hub, alerts.set_alert_rule("hot", "#", "above", 30))
    second = asyncio.create_task(alerts.set_alert_rule("cold", "#", "below", 0, notify=("hook",)))
    assert "cold" in await hub.refusal("deleteDestination", name="hook")
    await asyncio.gather(first, second)


async def test_changes_of_one_rule_take_turns(hub, alerts):
    await asyncio.gather(
        alerts.set_alert_rule("hot", "#", "above", 30),
        alerts.delete_alert_rule("hot"),
        alerts.set_alert_rule("hot", NAMES[5], "below", 50),
    )
    assert await hub.firing() == [NAMES[5]]


@pytest.mark.parametrize("change", ["add", "narrow", "delete"])
async def test_after_a_change_was_cut_short_the_alerts_agree_with_the_stored_rule(hub, alerts, change):
    if change != "add":
        await hub.rule(sensor="#")
    sensor = NAMES[0] if change == "narrow" else "#"
    work = (
        alerts.delete_alert_rule("hot")
        if change == "delete"
        else alerts.set_alert_rule("hot", sensor, "above", 30)
    )
    (await part_way(hub, work)).cancel()
    await hub.restart()
    assert [rule["sensor"] for rule in await hub.call("listAlertRules")] == [sensor]
    assert await hub.firing() == (NAMES[:1] if change == "narrow" else NAMES)


async def test_a_restart_finishes_a_mute_that_was_cut_short(hub, alerts):
    await hub.rule(sensor="#")
    task = asyncio.create_task(alerts.mute_alert("hot"))
    await eventually(lambda: any(alert["muted"] for alert in hub.agent.state["alerts"].values()))
    task.cancel()
    await hub.restart()
    assert [alert["muted"] for alert in await hub.call("listAlerts")] == [True] * len(NAMES)


async def test_deadlines_that_pass_together_fire_over_several_turns(hub, alerts):
    await hub.rule(sensor="#", holdSeconds=60)
    await hub.wait(60)
    assert 0 < len(await hub.firing()) < len(NAMES)
    await hub.wait(1)
    assert await hub.firing() == NAMES


async def test_a_list_leaves_out_a_sensor_that_is_deleted_meanwhile(hub, alerts):
    listing = hub.agent.get_feature(SensorList)
    listed, counted = asyncio.create_task(listing.list_sensors()), asyncio.create_task(listing.get_overview())
    await asyncio.sleep(0)
    hub.agent.get_feature(Sensors).delete_sensor(NAMES[-1])
    assert [sensor["sensorId"] for sensor in await listed] == NAMES[:-1]
    assert (await counted).sensors == len(NAMES) - 1


async def test_pages_are_in_order_across_thousands_of_sensors(hub):
    names = [f"n{number * 7 % 2_500}" for number in range(2_500)]
    await hub.call("reportReadings", [{"sensorId": name, "value": 1} for name in names])
    page = await hub.call("listSensors", offset=990, limit=1_020)
    assert [sensor["sensorId"] for sensor in page] == sorted(names)[990:2_010]
