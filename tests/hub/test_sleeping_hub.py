"""What a hub has to do by itself still happens, at the right time, when it sleeps in between."""

import pytest

from gateway.hub.history import History
from gateway.hub.settings import Retention
from gateway.testing import eventually


@pytest.fixture(autouse=True)
def _on_test_time(clock):
    pass


async def sleep_through(gateway, seconds):
    await gateway.hibernate()
    await gateway.pass_time(seconds)


def alert_events(gateway):
    return [event for (event,) in gateway.rows("SELECT json ->> 'event' FROM alert_events ORDER BY id")]


async def test_silence_is_counted_from_the_last_reading_and_not_from_a_waking(gateway):
    await gateway.call("reportReading", "shed", 1)
    await gateway.call("setAlertRule", name="quiet", sensor="shed", condition="silent", holdSeconds=1000)
    await sleep_through(gateway, 500)
    await gateway.call("reportReading", "shed", 2)
    await sleep_through(gateway, 600)
    await gateway.call("listSensors")
    await sleep_through(gateway, 399)
    assert alert_events(gateway) == []
    await sleep_through(gateway, 2)
    assert alert_events(gateway) == ["fired"]


async def test_a_hold_and_a_mute_end_on_time(gateway):
    await gateway.call("reportReading", "shed", 40)
    await gateway.call("setAlertRule", "hot", "shed", "above", 30, None, 1000)
    await gateway.call("muteAlert", rule="hot", seconds=2000)
    await sleep_through(gateway, 999)
    assert alert_events(gateway) == ["muted"]
    await sleep_through(gateway, 2)
    assert alert_events(gateway) == ["muted", "fired"]
    await sleep_through(gateway, 1000)
    assert alert_events(gateway) == ["muted", "fired", "unmuted"]


async def test_a_watcher_sees_a_sensor_go_offline_by_a_rhythm_learnt_across_sleeps(gateway):
    for value in range(3):
        await gateway.call("reportReading", "shed", value)
        await sleep_through(gateway, 900)
    web = await gateway.web()
    assert (await web.greeting())["sensors"]["shed"]["presence"] == "online"
    await sleep_through(gateway, 1799)
    assert "offline" not in str(await web.everything_so_far())
    await sleep_through(gateway, 2)
    await web.state_where(lambda state: state["sensors"]["shed"]["presence"] == "offline")


async def test_a_hub_with_nothing_to_do_stays_asleep(gateway):
    await gateway.call("reportReading", "shed", 1)
    await (await gateway.agent()).get_feature(History).janitor.tidy()
    await sleep_through(gateway, 7 * 86_400)
    assert not any(instance.hibernation.is_awake for instance in gateway.core.registry.instances)


async def test_retention_goes_on(start_gateway, clock):
    gateway = await start_gateway(retention=Retention(raw_days=1))
    await gateway.call("reportReading", "shed", 1)
    await gateway.hibernate()
    clock.advance(2 * 86_400)
    await eventually(lambda: gateway.readings() == [])
