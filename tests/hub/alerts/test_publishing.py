import json

import pytest

from gateway.hub.alerts.publisher import MAX_DEPTH, PER_WINDOW, WINDOW_SECONDS

FAN = {
    "onFire": {"topic": "{sensorId}/fan/set", "payload": "ON", "retain": True},
    "onResolve": {"topic": "{sensorId}/fan/set", "payload": "OFF", "retain": True},
}
SHARED_FAN = {change: action | {"topic": "fan/set"} for change, action in FAN.items()}


async def subscribe(hub):
    listener = await hub.gateway.mqtt()
    await listener.subscribe("#")
    return listener


async def payloads(hub, listener, seconds=0):
    await hub.wait(seconds)
    return [packet.payload for packet in await listener.until_pong()]


async def test_a_rule_switches_a_relay_even_while_muted(hub):
    listener = await subscribe(hub)
    await hub.rule(sensor="+", **FAN)
    await hub.call("muteAlert", "hot")
    await hub.report(31, 32, 20, sensor="shed")
    await hub.wait()
    assert [(p.topic, p.payload) for p in await listener.until_pong()] == [
        ("shed/fan/set", b"ON"),
        ("shed/fan/set", b"OFF"),
    ]
    assert await payloads(hub, await subscribe(hub)) == [b"OFF"]


async def test_a_shared_switch_stays_on_until_the_last_alert_resolves(hub):
    listener = await subscribe(hub)
    await hub.rule(sensor="+", **SHARED_FAN)
    await hub.report(31, sensor="north")
    await hub.report(31, 20, sensor="south")
    assert await payloads(hub, listener) == [b"ON", b"ON"]
    await hub.report(20, sensor="north")
    assert await payloads(hub, listener) == [b"OFF"]


async def test_one_sensors_postponed_message_does_not_undo_anothers(hub):
    listener = await subscribe(hub)
    await hub.rule(sensor="+", **SHARED_FAN)
    await hub.report(*[31, 20] * PER_WINDOW, sensor="north")
    await hub.report(31, sensor="south")
    assert (await payloads(hub, listener, WINDOW_SECONDS + 1))[-1] == b"ON"


async def test_with_no_payload_the_event_is_published(hub):
    listener = await subscribe(hub)
    await hub.rule(onFire={"topic": "alerts/log"})
    await hub.report(31)
    assert [json.loads(p) for p in await payloads(hub, listener)] == await hub.call("getAlertHistory")


async def test_a_publish_that_a_stop_cut_off_follows_the_restart(hub):
    await hub.rule(**FAN)
    await hub.report(31)
    await hub.restart()
    listener = await hub.gateway.mqtt()
    assert await listener.subscribe("a/fan/set") == [0]
    assert await payloads(hub, listener) == [b"ON"]


async def test_a_sensor_id_that_makes_no_topic_holds_up_no_other(hub):
    listener = await subscribe(hub)
    await hub.rule(sensor="#", **FAN)
    await hub.report(31, sensor="c++")
    await hub.report(31)
    assert await payloads(hub, listener) == [b"ON"]


@pytest.mark.parametrize("hold", [0, 5])
@pytest.mark.parametrize(
    "actions",
    [
        {"onFire": {"topic": "a/value", "payload": "0"}, "onResolve": {"topic": "a/value", "payload": "99"}},
        {"onFire": {"topic": "{sensorId}/more/value", "payload": "99"}},
    ],
)
async def test_a_rule_that_feeds_itself_comes_to_rest(hub, actions, hold):
    listener = await subscribe(hub)
    await hub.rule(sensor="#", holdSeconds=hold, **actions)
    await hub.report(31)
    published = [payload for _ in range(10) for payload in await payloads(hub, listener, 6)]
    assert len(published) == MAX_DEPTH


@pytest.mark.parametrize("restart", [False, True])
async def test_a_flapping_alert_is_slowed_and_leaves_the_relay_right(hub, restart):
    listener = await subscribe(hub)
    await hub.rule(**FAN)
    await hub.report(*[31, 0] * 100, 31)
    assert await payloads(hub, listener) == [b"ON", b"OFF"] * (PER_WINDOW // 2)
    if restart:
        await hub.restart()
        listener = await subscribe(hub)
        await listener.until_pong()
        await hub.report(0)
    assert await payloads(hub, listener, WINDOW_SECONDS + 1) == [b"OFF" if restart else b"ON"]
