"""What holds in every version."""

import pytest

from gateway.errors import BadRequest, NotStored
from gateway.testing import packets
from gateway.testing.waiting import PATIENCE, eventually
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


@pytest.mark.parametrize("other", [3, 4, 5])
async def test_every_qos_between_every_two_versions(broker, version, other):
    subscribers = [await broker.mqtt(version=other) for _ in range(3)]
    for qos, subscriber in enumerate(subscribers):
        assert await subscriber.subscribe("a/+", qos=qos) == [qos]
    publisher = await broker.mqtt(version=version)
    for qos in range(3):
        await publisher.publish("a/b", str(qos), qos=qos)
    for granted, subscriber in enumerate(subscribers):
        received = [(m.payload, m.qos) for m in await take(subscriber, 3)]
        assert received == [(b"%d" % qos, min(qos, granted)) for qos in range(3)]


@pytest.mark.parametrize("clean", [True, False])
async def test_order_is_kept_across_qos_and_past_the_window(start_gateway, clean):
    gateway = await start_gateway(limits={"deliveries_in_flight": 4})
    subscriber, publisher = await gateway.mqtt(client_id="s", clean=clean), await gateway.mqtt()
    await subscriber.subscribe("t", qos=2)
    await publisher.send(
        b"".join(packets.publish(4, "t", str(n), qos=n % 3, packet_id=n + 1) for n in range(300))
    )
    assert await payloads(subscriber, 300) == [str(n) for n in range(300)]


async def test_a_qos_2_message_sent_twice_is_stored_and_delivered_once(gateway, version):
    subscriber, publisher = await gateway.mqtt(), await gateway.mqtt(version=version)
    await subscriber.subscribe("a/b")
    for dup in (False, True):
        await publisher.send_publish("a/b", "1", qos=2, packet_id=7, dup=dup)
        await publisher.expect(packets.PUBREC)
    await publisher.send(packets.ack(packets.PUBREL, 7))
    await publisher.expect(packets.PUBCOMP)
    await publisher.publish("a/b", "2", qos=2, packet_id=7)
    assert await payloads(subscriber, 2) == ["1", "2"]
    assert [value for *_, value in gateway.readings()] == [1, 2]


async def test_a_refused_qos_2_message_frees_its_packet_id(gateway):
    def refuse(message):
        if message.payload == b"refused":
            raise BadRequest("not this one")

    (await gateway.agent()).on_publish = refuse
    subscriber, publisher = await gateway.mqtt(), await persistent(gateway, "p", 5)
    await subscriber.subscribe("a")
    answers = [await publisher.publish("a", text, qos=2, packet_id=7) for text in ("refused", "taken")]
    assert [answer.reason for answer in answers] == [0x99, 0]
    assert await payloads(subscriber, 1) == ["taken"]


async def test_an_unknown_pubrel_is_completed(broker, version):
    client = await broker.mqtt(version=version)
    await client.send(packets.ack(packets.PUBREL, 5))
    assert (await client.expect(packets.PUBCOMP)).reason == (0x92 if version == 5 else 0)


async def test_a_subscriber_sees_nothing_that_its_publisher_might_send_again(gateway):
    subscriber, publisher = await gateway.mqtt(), await gateway.mqtt()
    await subscriber.subscribe("cmd/a")
    with stalled_disk((await gateway.agent()).database):
        await publisher.send_publish("cmd/a", "1", qos=1, retain=True)
        assert await publisher.until_pong() == await subscriber.until_pong() == []
    assert await payloads(subscriber, 1) == ["1"]


async def test_overlapping_subscriptions_give_one_delivery_at_the_highest_qos(broker):
    client = await broker.mqtt(version=5)
    await client.subscribe("a/#", qos=2, subscription_ids=[1])
    await client.subscribe("a/+", qos=0, subscription_ids=[200_000])
    await client.subscribe("+/b", qos=1)
    await (await broker.mqtt()).publish("a/b", "x", qos=2)
    (message,) = await take(client, 1)
    assert (message.qos, sorted(message.properties["subscription_ids"])) == (2, [1, 200_000])
    assert await client.until_pong() == []


async def test_wildcards_pass_over_dollar_topics(broker):
    wild, explicit = await broker.mqtt(), await broker.mqtt()
    await wild.subscribe("#", "+/+")
    await explicit.subscribe("$own/#")
    await (await broker.mqtt()).publish("$own/a", "1", retain=True)
    assert await payloads(explicit, 1) == ["1"]
    await wild.subscribe("#", "+/+")
    assert await wild.until_pong() == []


async def test_unsubscribe(broker, version):
    client = await broker.mqtt(version=version)
    await client.subscribe("a", "b")
    await client.send(packets.unsubscribe(version, "a", "never"))
    assert (await client.expect(packets.UNSUBACK)).codes == ([0, 0x11] if version == 5 else [])
    for topic in "ab":
        await client.publish(topic, topic, qos=0)
    assert await payloads(client, 1) == ["b"]


async def test_a_bad_filter_fails_alone(broker, version):
    client = await broker.mqtt(version=version)
    bad = ["a/#/b", "a+", "", "$share//a", "$share/g", "/" * 200]
    assert await client.subscribe("good", *bad) == [0] + [0x8F if version == 5 else 0x80] * len(bad)


@pytest.mark.parametrize("topic", ["a/+", "#", "/" * 200])
async def test_a_bad_topic_ends_the_connection(broker, version, topic):
    client = await broker.mqtt(version=version)
    await client.send_publish(topic, qos=1)
    await assert_disconnected(client, 0x90)


async def test_a_burst_is_answered_in_order_up_to_its_refusal(broker, version):
    client = await broker.mqtt(version=version)
    burst = [("a", 1), ("ab", 1), ("a", 2), ("$rpc/x", 1), ("a", 1), ("forbidden", 1), ("a", 1)]
    await client.send(
        b"".join(packets.publish(version, t, "", qos=q, packet_id=n) for n, (t, q) in enumerate(burst, 254))
    )
    for packet_id, (topic, qos) in enumerate(burst, 254):
        answer = await client.receive()
        if topic == "forbidden" and version != 5:
            assert answer is None
            break
        assert (answer.kind, answer.packet_id) == (packets.PUBACK if qos == 1 else packets.PUBREC, packet_id)
        assert bool(answer.reason) == (topic == "forbidden")


async def test_the_pubacks_of_a_burst_come_in_small_websocket_messages(gateway):
    client, ids = await gateway.mqtt(), range(1, 701)
    await client.send(b"".join(packets.publish(4, "a", "1", qos=1, packet_id=n) for n in ids))
    expected, answers = b"".join(packets.ack(packets.PUBACK, n) for n in ids), b""
    while len(answers) < len(expected):
        answers += (data := await client.link.receive_bytes(timeout=PATIENCE))
        assert len(data) <= 1024
    assert answers == expected


@pytest.mark.parametrize("qos", [1, 2])
async def test_a_refused_publish_is_never_a_success(gateway, version, qos):
    listener = await gateway.mqtt()
    await listener.subscribe("#")
    device = await gateway.mqtt(token=gateway.token("device", topics=["mine"]), version=version)
    answer = await device.publish("theirs", "1", qos=qos, retain=True)
    assert answer.reason == 0x87 if version == 5 else answer is None
    await listener.subscribe("#")
    await assert_nothing_more(gateway, listener)
    assert (gateway.readings(), await drops(gateway)) == ([], {"publish_refused": 1})


async def test_a_failing_on_publish_refuses_the_message(gateway):
    def fail(message):
        raise RuntimeError("the password is hunter2")

    (await gateway.agent()).on_publish = fail
    answer = await (await gateway.mqtt(version=5)).publish("a", "1")
    assert answer.reason == 0x83 and "hunter2" not in answer.properties["reason_string"]


@pytest.mark.parametrize("qos", [0, 1, 2])
async def test_a_message_that_is_not_stored_is_still_retained_and_delivered(gateway, version, qos):
    def store_nothing(message):
        raise NotStored("too many series")

    hub, subscriber = await gateway.agent(), await gateway.mqtt()
    hub.on_publish = store_nothing
    await subscriber.subscribe("a")
    publisher = await gateway.mqtt(version=version)
    for payload in "12":
        answer = await publisher.publish("a", payload, qos=qos, retain=True, packet_id=7)
        if qos and version == 5:
            assert (answer.reason, answer.properties["reason_string"]) == (0x97, "too many series")
        elif qos:
            assert answer.reason == 0
    assert await publisher.until_pong() == []
    hub.publish("a", "3", retain=True)
    assert await payloads(subscriber, 3) == ["1", "2", "3"]
    assert hub.broker.retained("a")[0].payload == b"3"


async def test_on_publish_is_told_whose_packet_it_was(gateway):
    hub, seen = await gateway.agent(), []
    hub.on_publish = lambda message: seen.append((message.owner, message.packet_id, message.dup))
    token = gateway.token("device", name="probe", topics=["#"])
    client = await gateway.mqtt(token=token, will={"topic": "w", "payload": "x"})
    await client.publish("a", "1", packet_id=7, dup=True)
    hub.publish("a", "2")
    await client.close()
    await eventually(lambda: len(seen) == 3)
    assert seen == [("probe", 7, True), ("", 0, False), ("probe", 0, False)]


async def test_retained_messages_are_replaced_cleared_and_replayed(start_gateway, version):
    gateway = await start_gateway()
    live, publisher = await gateway.mqtt(version=version), await gateway.mqtt(version=version)
    await live.subscribe("r/a")
    for topic, payload, qos in [
        ("r/a", "1", 1),
        ("r/a", "2", 2),
        ("r", "3", 0),
        ("r/b", "4", 1),
        ("r/b", "", 1),
    ]:
        await publisher.publish(topic, payload, qos=qos, retain=True)
    assert [m.retain for m in await take(live, 2)] == [False, False]

    gateway = await start_gateway()
    late = await gateway.mqtt(version=version)
    await late.subscribe("r/#", qos=1)
    replayed = sorted((m.topic, m.payload, m.qos, m.retain) for m in await take(late, 2))
    assert replayed == [("r", b"3", 0, True), ("r/a", b"2", 1, True)]
    await assert_nothing_more(gateway, late)
    assert sorted(value for *_, value in gateway.readings()) == [1, 2, 3, 4]


async def test_a_replay_larger_than_the_queue_arrives_whole(start_gateway):
    gateway = await start_gateway(limits={"queue_bytes": 100_000})
    publisher = await gateway.mqtt()
    for number in range(300):
        await publisher.publish(f"cmd/{number}", b"x" * 20_000, retain=True)
    subscriber = await gateway.mqtt()
    await subscriber.subscribe("cmd/#")
    assert len({m.topic for m in await take(subscriber, 300)}) == 300


async def test_past_the_retained_limit_new_topics_are_stored_but_not_retained(start_gateway):
    gateway = await start_gateway(limits={"retained_messages": 1})
    client = await gateway.mqtt(version=5)
    attempts = [("a", "1"), ("b", "2"), ("a", "3"), ("a", ""), ("b", "4")]
    assert [(await client.publish(*attempt, retain=True)).reason for attempt in attempts] == [
        0,
        0x97,
        0,
        0,
        0,
    ]
    assert sorted(value for *_, value in gateway.readings()) == [1, 2, 3, 4]


async def test_subscriptions_are_limited(clock):
    client = await MemoryBroker(clock, subscriptions=2).mqtt(version=5)
    assert await client.subscribe("a", "b", "c", "a") == [0, 0, 0x97, 0]


async def test_a_packet_over_the_limit_is_refused_at_its_header(gateway, version):
    client = await gateway.mqtt(version=version)
    largest = packets.publish(version, "big", b"\0" * (4 * 2**20 - 12 - (version == 5)), qos=1)
    assert len(largest) == 4 * 2**20
    await client.send(largest)
    await client.expect(packets.PUBACK)
    await client.send(b"\x30" + packets.varint(4 * 2**20 - 4))
    await assert_disconnected(client, 0x95)


async def test_a_bridge_is_not_sent_its_own_messages(broker):
    bridge = broker.open()
    await bridge.send(packets.connect(4, "bridge").replace(b"MQTT\x04", b"MQTT\x84"))
    await bridge.expect(packets.CONNACK)
    await bridge.subscribe("#")
    await bridge.publish("a", "own")
    await (await broker.mqtt()).publish("a", "other", retain=True)
    assert [(m.payload, m.retain) for m in await take(bridge, 1)] == [(b"other", True)]


async def test_shared_subscriptions_take_turns_and_get_no_retained_message(broker, version):
    publisher = await broker.mqtt()
    await publisher.publish("jobs", "old", retain=True)
    workers = [await broker.mqtt(version=version) for _ in range(2)]
    auditor = await broker.mqtt()
    for worker in workers:
        await worker.subscribe("$share/work/jobs", qos=1)
    await auditor.subscribe("$share/audit/#")
    for number in range(4):
        await publisher.publish("jobs", str(number))
    assert [await payloads(worker, 2) for worker in workers] == [["0", "2"], ["1", "3"]]
    assert await payloads(auditor, 4) == list("0123")


async def test_a_shared_message_goes_to_who_is_there_and_on_when_its_taker_dies(broker):
    away, dying, steady = await persistent(broker, "away"), await broker.mqtt(), await broker.mqtt()
    for worker in (away, dying, steady):
        await worker.subscribe("$share/work/jobs", qos=1)
    await leave(away)
    await (await broker.mqtt()).publish("jobs", "job")
    await dying.expect(packets.PUBLISH)
    await dying.close()
    assert await payloads(steady, 1) == ["job"]


async def test_deep_filters_count_for_the_memory_that_they_take(clock):
    client = await MemoryBroker(clock, subscription_bytes=60_000).mqtt(version=5)
    assert await client.subscribe("a" + "/" * 199, "b" + "/" * 199, "c") == [0, 0x97, 0]


async def test_a_long_replay_gives_other_clients_their_turn(gateway):
    hub, bystander, greedy = await gateway.agent(), await gateway.mqtt(), await gateway.mqtt()
    for number in range(2000):
        hub.publish(f"cmd/{number}", "x", qos=0, retain=True)
    await greedy.send(packets.subscribe(4, "#") * 50)
    await greedy.expect(packets.SUBACK)
    await bystander.until_pong()
    assert any(connection.client.unfinished for connection in hub.get_connections())
    await greedy.close()


async def test_a_batch_reaches_each_kind_of_subscriber_whole_and_in_order(gateway):
    """Messages of one read travel together only as far as they have the same subscribers."""
    kinds = {
        "everything": ({}, "#"),
        "same": ({}, "#"),
        "only a": ({"version": 5}, "a"),
        "aliased": ({"version": 5, "topic_alias_maximum": 1}, "#"),
        "small": ({"version": 5, "maximum_packet_size": 100}, "#"),
        "shared": ({}, "$share/group/b"),
    }
    subscribers = {name: await gateway.mqtt(**options) for name, (options, _) in kinds.items()}
    for name, subscriber in subscribers.items():
        await subscriber.subscribe(kinds[name][1])
    topics = "aaacacbbaa" * 10
    sent = [(topic, b"%d" % n + b" " * (200 if n % 7 == 0 else 0)) for n, topic in enumerate(topics)]
    publisher = await gateway.mqtt()
    burst = [packets.publish(4, *message, qos=int(n % 13 == 0)) for n, message in enumerate(sent)]
    await publisher.send(b"".join(burst) + packets.disconnect())
    while await publisher.receive():
        pass

    wanted = dict.fromkeys(kinds, sent) | {
        "only a": [message for message in sent if message[0] == "a"],
        "small": [message for message in sent if len(message[1]) < 100],
        "shared": [message for message in sent if message[0] == "b"],
    }
    for name, subscriber in subscribers.items():
        payloads = [(await subscriber.expect(packets.PUBLISH)).payload for _ in wanted[name]]
        assert payloads == [payload for _, payload in wanted[name]], name
        assert await subscriber.until_pong() == []
