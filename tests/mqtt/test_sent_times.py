"""The user property by which a message takes its time to another gateway."""

import time

import pytest

from gateway.mqtt import REQUEST_TIMES, Timestamps
from gateway.testing import packets
from tests.mqtt.steps import persistent, take, vanish

OWN = [("colour", "red")]


async def test_only_a_bridge_that_asks_gets_times_and_they_are_the_same_after_a_restart(start_gateway):
    gateway = await start_gateway()
    asking = {"token": gateway.token(), "user_properties": [REQUEST_TIMES]}
    bridge, plain = await persistent(gateway, "b", 5, **asking), await persistent(gateway, "p", 5)
    for client in (bridge, plain):
        await client.subscribe("t", qos=1)
    hub, before = await gateway.agent(), time.time_ns() // 1000
    for _ in range(50):
        hub.publish("t", "same")
    first = [(await bridge.expect(packets.PUBLISH)).properties for _ in range(50)]
    times = [int(each["user_properties"][0][1].split(";")[0]) for each in first]
    assert times == sorted(set(times)) and before <= times[0] <= time.time_ns() // 1000
    assert not any(message.properties for message in await take(plain, 50))
    await vanish(gateway, bridge, "b")

    bridge = await persistent(await start_gateway(), "b", 5, **asking)
    assert [message.properties for message in await take(bridge, 50)] == first


@pytest.mark.parametrize(("payload", "expected"), [("1", True), ("a reply that copied it", False)])
async def test_a_time_counts_for_its_own_message_and_is_not_passed_on(gateway, payload, expected):
    bridge = await persistent(gateway, "b", 5, user_properties=[REQUEST_TIMES])
    await bridge.subscribe("t", qos=1)
    publisher, subscriber = await gateway.mqtt(version=5), await gateway.mqtt(version=5)
    await publisher.publish("t", "1", user_properties=OWN)
    pairs = (await take(bridge, 1))[0].properties["user_properties"]

    seen = []
    (await gateway.agent()).on_publish = lambda message: seen.append(message.sent_at_us)
    await subscriber.subscribe("t")
    await publisher.publish("t", payload, user_properties=pairs)
    assert seen == [int(pairs[1][1].split(";")[0]) if expected else None]
    assert (await take(subscriber, 1))[0].properties == {"user_properties": OWN}


def test_times_increase_while_the_clock_stands_still_but_follow_it_when_it_is_set_back(monkeypatch):
    stamps, dates = Timestamps(), iter([9_000_000, 9_000_000, 8_999_000, 1_000_000])
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: next(dates) * 1000)
        times = [stamps.next() for _ in range(4)]
    assert times == [9_000_000, 9_000_001, 9_000_002, 1_000_000]
