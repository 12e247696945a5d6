"""CONNECT, keep-alive and wills."""

import pytest

from gateway.mqtt.wills import RESTART_GRACE_SECONDS
from gateway.testing import packets
from tests.mqtt.steps import (
    assert_disconnected,
    assert_nothing_more,
    leave,
    payloads,
    persistent,
    take,
)

WILL = {"topic": "wills/a", "payload": "gone"}


@pytest.fixture
async def watcher(broker):
    client = await broker.mqtt(version=5)
    await client.subscribe("wills/#", qos=2, as_published=True)
    return client


async def test_empty_client_ids_do_not_collide(broker, version):
    clients = [await broker.mqtt(version=version) for _ in range(2)]
    assert [await client.until_pong() for client in clients] == [[], []]


async def test_an_empty_client_id_can_persist_only_in_version_5(broker):
    assert (await broker.mqtt(clean=False)).connack.reason == 2
    assigned = (await persistent(broker, "", 5)).connack.properties["assigned_client_id"]
    assert (await persistent(broker, assigned, 5)).connack.session_present


async def test_an_unknown_protocol_level_is_answered(gateway):
    client = await gateway.mqtt_socket()
    await client.send(packets.connect(6))
    assert (await client.expect(packets.CONNACK)).reason == 1


async def test_a_second_connect_ends_the_connection(broker, version):
    client = await broker.mqtt(version=version)
    await client.send(packets.connect(version))
    await assert_disconnected(client, 0x82)


async def test_nothing_behind_a_refused_connect_is_processed(gateway):
    client = await gateway.mqtt_socket()
    await client.send(packets.connect(4, password="wrong") + packets.publish(4, "a/b", "1", qos=1))
    assert (await client.receive()).reason == 5
    assert await client.receive() is None
    assert await gateway.call("listSensors") == []


async def test_connack_comes_first_even_when_it_waits_for_a_commit(gateway):
    client = await gateway.mqtt_socket()
    await client.send(packets.connect(4, "kept", clean=False, password=gateway.admin) + packets.PINGREQ)
    assert [(await client.receive()).kind for _ in range(2)] == [packets.CONNACK, packets.PINGRESP]


async def test_enhanced_authentication_is_declined(broker):
    assert (await broker.mqtt(version=5, authentication_method="SCRAM")).connack.reason == 0x8C


async def test_takeover(broker, watcher, version):
    old = await broker.mqtt(version=version, client_id="same", will=WILL)
    new = await broker.mqtt(version=version, client_id="same")
    await assert_disconnected(old, 0x8E)
    assert await payloads(watcher, 1) == ["gone"]
    assert await new.until_pong() == []


async def test_keep_alive_allows_one_and_a_half_times(broker, watcher, clock, version):
    client = await broker.mqtt(version=version, keep_alive=10, will=WILL)
    for _ in range(3):
        clock.advance(14.9)
        assert await client.until_pong() == []
    clock.advance(15.1)
    await assert_disconnected(client, 0x8D)
    assert await payloads(watcher, 1) == ["gone"]


async def test_a_will_keeps_its_qos_retain_and_properties(broker, watcher, clock):
    properties = {"content_type": "text", "message_expiry": 30, "user_properties": [("a", "b")]}
    client = await broker.mqtt(version=5, will=WILL | properties | {"qos": 2, "retain": True})
    clock.advance(50)  # its expiry has not started
    await client.close()
    (will,) = await take(watcher, 1)
    assert (will.qos, will.retain, will.properties) == (2, True, properties)


async def test_a_goodbye_discards_the_will_unless_it_asks_for_it(broker, watcher, version):
    await leave(await broker.mqtt(version=version, will=WILL))
    await leave(await broker.mqtt(version=5, will=WILL | {"payload": "asked"}), 0x04)
    assert await payloads(watcher, 1) == ["asked"]


async def test_a_protocol_error_publishes_the_will(broker, watcher):
    await (await broker.mqtt(will=WILL)).send(b"\xe1\x00")
    assert await payloads(watcher, 1) == ["gone"]


@pytest.mark.parametrize(("delay", "expiry"), [(20, 100), (100, 20)])
async def test_a_will_waits_for_its_delay_or_the_end_of_its_session(broker, watcher, clock, delay, expiry):
    client = await persistent(broker, "c", 5, session_expiry=expiry, will=WILL | {"will_delay": delay})
    await client.close()
    clock.advance(19)
    assert await watcher.until_pong() == []
    clock.advance(2)
    assert await payloads(watcher, 1) == ["gone"]


async def test_a_delayed_will_is_cancelled_by_resuming_and_sent_by_starting_clean(broker, watcher, clock):
    await (await persistent(broker, "c", 5, will=WILL | {"will_delay": 20})).close()
    await persistent(broker, "c", 5, will=WILL | {"will_delay": 20, "payload": "second"})
    clock.advance(30)
    assert await watcher.until_pong() == []
    await broker.mqtt(version=5, client_id="c")
    assert await payloads(watcher, 1) == ["second"]


async def test_after_a_restart_only_the_wills_of_clients_that_stay_away_are_published(start_gateway, clock):
    gateway = await start_gateway()
    token = gateway.token("device")
    for name in ("returns", "stays away"):
        await gateway.mqtt(token=token, client_id=name, will=WILL | {"payload": name})
    await gateway.core.close()

    gateway = await start_gateway()
    watcher = await gateway.mqtt()
    await watcher.subscribe("wills/#")
    await gateway.mqtt(token=token, client_id="returns")
    clock.advance(RESTART_GRACE_SECONDS + 1)
    assert await payloads(watcher, 1) == ["stays away"]
    await assert_nothing_more(gateway, watcher)


@pytest.mark.parametrize("topic", ["theirs", "$rpc/reportReading"])
async def test_a_will_outside_the_scope_refuses_the_connection(gateway, topic):
    token = gateway.token("device", topics=["mine", "$rpc/#"])
    assert (await gateway.mqtt(token=token, will={"topic": topic, "payload": "x"})).connack.reason == 5
