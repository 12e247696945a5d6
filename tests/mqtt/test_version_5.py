import pytest

from gateway.testing import packets
from tests.mqtt.in_memory import MemoryBroker
from tests.mqtt.steps import (
    assert_disconnected,
    assert_nothing_more,
    drops,
    leave,
    payloads,
    persistent,
    take,
)
from tests.support.disk import stalled_disk

PROPERTIES = {
    "payload_format": 1,
    "content_type": "text/plain",
    "response_topic": "answers",
    "correlation_data": b"\0\xff",
    "user_properties": [("b", "1"), ("a", "2"), ("b", "3")],
    "message_expiry": 100,
}


async def test_connack_states_the_limits(broker):
    assert (await broker.mqtt(version=5, client_id="c")).connack.properties == {
        "receive_maximum": 1024,
        "maximum_packet_size": 4 * 2**20,
        "topic_alias_maximum": 256,
    }


async def test_properties_are_forwarded_live_retained_and_from_the_backlog(start_gateway, clock):
    gateway = await start_gateway()
    token = gateway.token()
    live, old, away = (
        await gateway.mqtt(version=5),
        await gateway.mqtt(),
        await persistent(gateway, "away", 5, token=token),
    )
    for client in (live, old, away):
        await client.subscribe(
            "t", qos=int(client is away), **{"subscription_ids": [9]} if client is away else {}
        )
    await leave(away)
    await (await gateway.mqtt(version=5)).publish("t", "x", retain=True, topic_alias=1, **PROPERTIES)
    assert (await live.receive()).properties == PROPERTIES
    assert (await old.receive()).payload == b"x"

    gateway = await start_gateway()
    clock.advance(40)
    away, late = await persistent(gateway, "away", 5, token=token), await gateway.mqtt(version=5)
    await late.subscribe("t")
    assert (await late.receive()).properties == PROPERTIES | {"message_expiry": 60}
    assert (await away.receive()).properties == PROPERTIES | {"message_expiry": 60, "subscription_ids": [9]}


async def test_expired_messages_are_neither_delivered_nor_replayed(gateway, clock):
    away, publisher = await persistent(gateway, "away", 5), await gateway.mqtt(version=5)
    await away.subscribe("t/#", qos=1)
    await leave(away)
    for seconds in (5, 20):
        await publisher.publish(f"t/{seconds}", str(seconds), retain=True, message_expiry=seconds)
    clock.advance(10)
    away = await persistent(gateway, "away", 5)
    assert await payloads(away, 1) == ["20"]
    await away.subscribe("t/#")
    assert await payloads(away, 1) == ["20"]
    await assert_nothing_more(gateway, away)
    clock.advance(60)
    assert (await gateway.call("getBrokerStatus"))["retained"] == 0


async def test_topic_aliases_from_the_client(gateway):
    client = await gateway.mqtt(version=5)
    for topic, payload in [("a/x", "1"), ("", "2"), ("b/x", "3"), ("", "4")]:
        await client.publish(topic, payload, topic_alias=256)
    assert sorted(gateway.readings()) == [("a", "x", 1), ("a", "x", 2), ("b", "x", 3), ("b", "x", 4)]


async def test_topic_aliases_to_the_client_stay_within_its_maximum(broker):
    client = await broker.mqtt(version=5, topic_alias_maximum=1)
    await client.subscribe("#", qos=2)
    publisher = await broker.mqtt()
    for topic, qos in [("a", 0), ("a", 1), ("b", 0), ("a", 2)]:
        await publisher.publish(topic, qos=qos)
    received = [(m.topic, m.properties.get("topic_alias")) for m in await take(client, 4)]
    assert received == [("a", 1), ("", 1), ("b", None), ("", 1)]


@pytest.mark.parametrize(
    ("packet", "reason"),
    [
        (packets.publish(5, "t", topic_alias=0), 0x94),
        (packets.publish(5, "t", topic_alias=257), 0x94),
        (packets.publish(5, "", topic_alias=1), 0x82),
        (packets.publish(5, ""), 0x82),
        (packets.publish(5, "t", subscription_ids=[1]), 0x82),
        (packets.publish(5, "t", response_topic="a/#"), 0x82),
        (packets.publish(5, "t", will_delay=1), 0x81),
        (packets.subscribe(5, "$share/g/t", no_local=True), 0x82),
        (packets.subscribe(5, "t", subscription_ids=[0]), 0x82),
        (b"\xf0\x00", 0x82),
    ],
)
async def test_a_violation_gets_a_disconnect_with_its_reason(broker, packet, reason):
    client = await broker.mqtt(version=5)
    await client.send(packet)
    await assert_disconnected(client, reason)


@pytest.mark.parametrize("expiry", [0, 60])
async def test_the_clients_receive_maximum_is_kept(gateway, expiry):
    client = await gateway.mqtt(version=5, client_id="c", receive_maximum=2, session_expiry=expiry)
    await client.subscribe("t", qos=2)
    publisher = await gateway.mqtt()
    for payload in "123":
        await publisher.publish("t", payload, qos=2)
    first, _ = [await client.expect(packets.PUBLISH) for _ in range(2)]
    await client.send(packets.ack(packets.PUBREC, first.packet_id))
    await client.expect(packets.PUBREL)
    await assert_nothing_more(gateway, client)
    await client.send(packets.ack(packets.PUBCOMP, first.packet_id))
    assert (await client.receive()).payload == b"3"


async def test_a_smaller_receive_maximum_also_paces_what_is_sent_again(gateway):
    client, publisher = await persistent(gateway, "c", 5), await gateway.mqtt()
    await client.subscribe("t", qos=1)
    for payload in "123":
        await publisher.publish("t", payload)
    client = await persistent(gateway, "c", 5, receive_maximum=1)
    first = await client.expect(packets.PUBLISH)
    await assert_nothing_more(gateway, client)
    await client.send(packets.ack(packets.PUBACK, first.packet_id))
    assert await payloads(client, 2) == ["2", "3"]


@pytest.mark.parametrize("qos", [1, 2])
async def test_our_receive_maximum_is_enforced(start_gateway, qos):
    gateway = await start_gateway(limits={"receive_maximum": 3})
    client = await gateway.mqtt(version=5)
    for _ in range(5):
        await client.publish("a/b", "1", qos=qos)  # finished ones do not count
    with stalled_disk((await gateway.agent()).database):
        await client.send(b"".join(packets.publish(5, "a/b", "2", qos=qos, packet_id=n) for n in range(1, 5)))
    assert [(await client.receive()).packet_id for _ in range(3)] == [1, 2, 3]
    await assert_disconnected(client, 0x93)


@pytest.mark.parametrize("qos", [0, 1])
async def test_a_message_over_the_clients_maximum_packet_size_is_passed_over(gateway, qos):
    client = await persistent(
        gateway, "c", 5, maximum_packet_size=64, receive_maximum=1, topic_alias_maximum=1
    )
    await client.subscribe("t", qos=qos)
    publisher = await gateway.mqtt()
    for payload in ("x" * 64, "small"):
        await publisher.publish("t", payload)
    assert [(m.topic, m.payload) for m in await take(client, 1)] == [("t", b"small")]
    assert await drops(gateway) == {"too_large_for_client": 1}


@pytest.mark.parametrize("wish", [{"request_problem_information": 0}, {"maximum_packet_size": 30}])
async def test_reason_strings_are_left_out_when_unwanted_or_too_long(gateway, wish):
    client = await gateway.mqtt(token=gateway.token("viewer"), version=5, client_id="c", **wish)
    answer = await client.publish("t")
    assert (answer.reason, answer.properties) == (0x87, {})


async def test_no_local_and_retain_as_published(broker):
    client = await broker.mqtt(version=5)
    await client.subscribe("t", no_local=True, as_published=True)
    await client.publish("t", "own")
    await (await broker.mqtt()).publish("t", "other", retain=True)
    assert [(m.payload, m.retain) for m in await take(client, 1)] == [(b"other", True)]


@pytest.mark.parametrize(("handling", "replays"), [(0, [1, 1]), (1, [1, 0]), (2, [0, 0])])
async def test_retain_handling(broker, handling, replays):
    client = await broker.mqtt(version=5)
    await client.publish("t", "x", retain=True)
    for count in replays:
        await client.subscribe("t", handling=handling)
        await take(client, count)
        assert await client.until_pong() == []


async def test_a_message_that_a_subscriber_refuses_is_not_sent_again(gateway):
    client = await persistent(gateway, "c", 5)
    await client.subscribe("t", qos=2)
    await (await gateway.mqtt()).publish("t", "x", qos=2)
    await client.send(packets.ack(packets.PUBREC, (await client.receive()).packet_id, 0x80))
    await leave(client)
    await assert_nothing_more(gateway, await persistent(gateway, "c", 5))
    assert await drops(gateway) == {"refused_by_subscriber": 1}


@pytest.mark.parametrize("asked", [0, 120])
async def test_a_keep_alive_over_the_limit_is_replaced(clock, asked):
    broker = MemoryBroker(clock, keep_alive_seconds=60)
    client = await broker.mqtt(version=5, keep_alive=asked)
    assert client.connack.properties["server_keep_alive"] == 60
    clock.advance(91)
    await assert_disconnected(client, 0x8D)
