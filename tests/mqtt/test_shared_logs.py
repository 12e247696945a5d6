"""Absent sessions with a filter in common wait for one stored copy, and each gets what it would alone."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from gateway.mqtt.broker import VIEWER_COPIES
from gateway.mqtt.topics import covers
from gateway.testing import packets
from gateway.testing.waiting import eventually
from tests.mqtt.steps import (
    assert_nothing_more,
    connect_to,
    create_format_1,
    drops,
    leave,
    payloads,
    persistent,
    take,
)


def count(files, table="mqtt_deliveries"):
    return files.rows(f"SELECT count(*) FROM {table}")[0][0]


async def leave_together(gateway, names, *filters, **options):
    clients = [await persistent(gateway, name, **options) for name in names]
    for client in clients:
        await client.subscribe(*filters, qos=2)
    for client in clients:
        await leave(client)


async def publish_each(gateway, texts, topic="t"):
    publisher = await gateway.mqtt()
    for text in texts:
        await publisher.publish(topic, text)


async def waiting(gateway):
    sessions = (await gateway.call("getBrokerStatus"))["sessions"]
    return {session["clientId"]: session["waiting"] for session in sessions if session["persistent"]}


async def test_200_abandoned_sessions_cost_two_rows_a_message_and_lose_nothing_to_kill_9(serve):
    server = serve()
    admin, viewer = server.token(), server.token("viewer", name="viewer")
    for number in range(200):
        client = await connect_to(server, viewer, str(number), clean=False)
        await client.subscribe("#", qos=2)
        await leave(client)
    publisher, sent = await connect_to(server, admin), [f"command {n}" for n in range(600)]
    for text in sent[:-1]:
        await publisher.send_publish("cmd/a", text, qos=1)
    for _ in sent[:-1]:
        await publisher.expect(packets.PUBACK)
    await publisher.publish("cmd/a", sent[-1])
    server.kill()
    assert count(server, "mqtt_messages") == 600
    assert count(server) == 2 * 600  # the first session left before any other had its filter

    server.start()
    assert {s["waiting"] for s in server.call(admin, "getBrokerStatus")["sessions"]} == {600}
    for name in ("0", "199"):
        assert await payloads(await connect_to(server, viewer, name, clean=False), 600) == sent
    assert server.call(admin, "endSessions", "viewer") == 200
    server.kill()  # perhaps in the middle of deleting
    server.start()
    assert server.call(admin, "getBrokerStatus")["sessions"] == []
    await eventually(lambda: count(server, "mqtt_messages") == count(server, "mqtt_cursors") == 0)


async def test_qos_2_from_a_shared_log_comes_once_though_the_gateway_is_killed_midway(serve):
    server = serve()
    token = server.token()
    clients = [await connect_to(server, token, name, clean=False) for name in "ab"]
    for client in clients:
        await client.subscribe("cmd/#", qos=2)
    for client in clients:
        await leave(client)
    publisher = await connect_to(server, token)
    for text in "123":
        await publisher.publish("cmd/a", text, qos=2)
    assert count(server) == 3

    client = await connect_to(server, token, "a", clean=False)
    first, second, third = [await client.expect(packets.PUBLISH) for _ in range(3)]
    for message in (first, second):
        await client.send(packets.ack(packets.PUBREC, message.packet_id))
        await client.expect(packets.PUBREL)
    await client.send(packets.ack(packets.PUBCOMP, first.packet_id))
    await client.publish("other", "so that all of that is on disk")
    server.kill()
    server.start()

    client = await connect_to(server, token, "a", clean=False)
    assert (await client.expect(packets.PUBREL)).packet_id == second.packet_id
    again = await client.expect(packets.PUBLISH)
    assert (again.payload, again.packet_id, again.dup) == (b"3", third.packet_id, True)
    server.call(token, "publishMessage", "cmd/a", "4", 2)
    assert (await client.expect(packets.PUBLISH)).payload == b"4"
    assert await payloads(await connect_to(server, token, "b", clean=False), 4) == list("1234")


async def test_backlogs_of_format_1_come_before_what_is_shared_and_go_with_their_sessions(serve):
    server = serve()
    server.stop()
    admin, token = server.token(), server.token("device", name="old")
    old = [f"old {n}" for n in range(700)]
    create_format_1(server)
    with closing(sqlite3.connect(server.file())) as file, file:
        for number, text in enumerate(old, 1):
            row = (number, text.encode())
            file.execute("INSERT INTO mqtt_messages VALUES (?, 'cmd/a', ?, 1, 0, '', x'00', NULL)", row)
        for session, name in enumerate("abc", 1):
            file.execute("INSERT INTO mqtt_sessions VALUES (?, 'old', ?, 3600, NULL)", (session, name))
            file.execute(
                """INSERT INTO mqtt_subscriptions VALUES (?, '#', '{"filter":"#","qos":1}')""", (session,)
            )
            file.execute(  # each session numbered its own
                """INSERT INTO mqtt_deliveries
                SELECT ?1, ?1 * 1000 + id, id, 1, 0, '', 20, 9e9, NULL, 0, NULL FROM mqtt_messages""",
                (session,),
            )
    server.start()
    server.call(admin, "publishMessage", "cmd/a", "new")
    assert count(server) == 3 * 700 + 1
    for name in "ac":
        assert await payloads(await connect_to(server, token, name, clean=False), 701) == [*old, "new"]
    assert server.call(admin, "endSessions", "old", "b") == 1
    await eventually(lambda: count(server, "mqtt_messages") == 0)


async def test_each_session_is_owed_only_what_came_while_it_was_away(gateway):
    await leave_together(gateway, "abc", "t")
    await publish_each(gateway, "12")
    client = await persistent(gateway, "b")
    assert await payloads(client, 2) == ["1", "2"]
    await publish_each(gateway, "3")
    assert await payloads(client, 1) == ["3"]
    await leave(client)
    await publish_each(gateway, "4")
    assert await waiting(gateway) == {"a": 4, "b": 1, "c": 4}

    await gateway.call("endSessions", None, "c")
    assert await payloads(await persistent(gateway, "a"), 4) == list("1234")
    await eventually(lambda: count(gateway, "mqtt_messages") == 1)
    assert await payloads(await persistent(gateway, "b"), 1) == ["4"]
    await eventually(lambda: count(gateway, "mqtt_messages") == 0)


async def test_several_logs_and_a_sessions_own_backlog_keep_one_order(gateway):
    await leave_together(gateway, "ab", "x/#", "y/#")
    client = await persistent(gateway, "a")
    await client.subscribe("own", qos=1)
    await leave(client)
    publisher, topics = await gateway.mqtt(), ["x/1", "y/1", "own", "y/2", "y/3"] * 400
    for number, topic in enumerate(topics):
        await publisher.send_publish(topic, f"m{number}", qos=1)
    await eventually(lambda: count(gateway) == len(topics))
    assert await payloads(await persistent(gateway, "a"), 2000) == [f"m{n}" for n in range(2000)]


async def test_each_session_gets_one_delivery_on_its_own_terms(gateway):
    plain, picky = [await persistent(gateway, name, 5) for name in ("plain", "picky")]
    await plain.subscribe("t/#", qos=1)
    await picky.subscribe("t/#", qos=1, subscription_ids=[7])
    await picky.subscribe("+/b", qos=2, subscription_ids=[8], as_published=True)
    for client in (plain, picky):
        await leave(client)
    publisher = await gateway.mqtt()
    for topic in ("t/a", "t/b", "u/b"):
        await publisher.publish(topic, "x", qos=2, retain=True)

    async def terms(name, expected):
        client = await persistent(gateway, name, 5)
        messages = await take(client, expected)
        await assert_nothing_more(gateway, client)
        return [(m.topic, m.qos, m.retain, m.properties.get("subscription_ids")) for m in messages]

    assert await terms("plain", 2) == [("t/a", 1, False, None), ("t/b", 1, False, None)]
    assert await terms("picky", 3) == [
        ("t/a", 1, False, [7]),
        ("t/b", 2, True, [7, 8]),
        ("u/b", 2, True, [8]),
    ]


@pytest.mark.parametrize("limit", [{"backlog_messages": 3}, {"backlog_bytes": 6}])
async def test_a_full_session_keeps_its_oldest_while_the_others_go_on(start_gateway, limit):
    gateway = await start_gateway(limits=limit)
    await leave_together(gateway, "ab", "t")
    await publish_each(gateway, "12")
    await leave_together(gateway, "c", "t")
    await publish_each(gateway, "3456")
    assert await waiting(gateway) == {"a": 3, "b": 3, "c": 3}
    assert await drops(gateway) == {"backlog_full": 3 + 3 + 1}
    assert count(gateway) == 5
    for name, expected in [("a", "123"), ("c", "345")]:
        client = await persistent(gateway, name)
        assert await payloads(client, 3) == list(expected)
        await assert_nothing_more(gateway, client)


async def test_messages_that_expire_in_a_log_make_room_in_full_sessions(start_gateway, clock):
    gateway = await start_gateway(limits={"backlog_messages": 2, "backlog_seconds": 30})
    await leave_together(gateway, "ab", "t")
    await publish_each(gateway, "123")
    clock.advance(60)
    await eventually(lambda: count(gateway, "mqtt_messages") == 0)
    await assert_nothing_more(gateway, await gateway.mqtt())
    await publish_each(gateway, "4")
    assert await waiting(gateway) == {"a": 1, "b": 1}
    assert await payloads(await persistent(gateway, "a"), 1) == ["4"]
    assert await drops(gateway) == {"expired": 4, "backlog_full": 2}


async def test_a_narrower_token_gets_nothing_from_a_log_that_is_no_longer_its_own(gateway):
    await leave_together(gateway, "ab", "x", "y", token=gateway.token("device", name="d"))
    await publish_each(gateway, "1", "x")
    token = gateway.token("device", topics=["y"], name="d", replace=True)
    client = await persistent(gateway, "a", token=token)
    await publish_each(gateway, "2", "x")
    await publish_each(gateway, "3", "y")
    assert await payloads(client, 1) == ["3"]
    assert await payloads(await persistent(gateway, "b", token=token), 1) == ["3"]


async def test_a_viewer_cannot_multiply_the_copies_with_groups_of_one(gateway):
    token, names = gateway.token("viewer"), [str(n) for n in range(VIEWER_COPIES + 2)]
    for name in names:
        await leave_together(gateway, [name], f"$share/{name}/#", token=token)
    assert list(await waiting(gateway)) == names[2:]


async def test_an_ended_sessions_backlog_is_deleted_a_little_in_each_commit(gateway):
    await leave_together(gateway, "a", "t")
    hub = await gateway.agent()
    for _ in range(2000):
        hub.publish("t", "x")
    await hub.database.flush()
    await hub.broker.end_sessions(None, "a")
    left = [2000]
    while left[-1]:
        hub.database.changed(0)
        await hub.database.flush()
        left.append(count(gateway))
    assert len(set(left)) > 2


@pytest.mark.parametrize("seed", range(4))
async def test_any_mix_of_filters_absences_and_restarts_gives_what_separate_backlogs_would(
    start_gateway, seed
):
    chance, gateway = random.Random(seed), await start_gateway()
    token = gateway.token()
    filters = {name: set() for name in "abcde"}
    owed = {name: [] for name in filters}

    async def visit(name):
        client = await persistent(gateway, name, token=token)
        assert await payloads(client, len(owed[name])) == owed[name]
        owed[name].clear()
        for topic_filter in chance.sample(["#", "t/#", "t/+", "+/a", "t/a", "u/a", "u/b"], 2):
            filters[name] ^= {topic_filter}
            if topic_filter in filters[name]:
                await client.subscribe(topic_filter, qos=chance.choice([1, 2]))
            else:
                await client.send(packets.unsubscribe(4, topic_filter))
                await client.expect(packets.UNSUBACK)
        await leave(client)

    for step in range(120):
        name, action = chance.choice("abcde"), chance.random()
        if action < 0.3:
            await visit(name)
        elif action < 0.35:
            await gateway.call("endSessions", None, name)
            filters[name], owed[name] = set(), []
        elif action < 0.38:
            gateway = await start_gateway()
        else:
            topic = chance.choice(["t/a", "t/b", "u/a", "u/b"])
            await gateway.call("publishMessage", topic, f"m{step}", chance.choice([1, 2]))
            for name in filters:
                owed[name] += [f"m{step}"] * any(covers(each, topic) for each in filters[name])
        assert Counter(await waiting(gateway)) == Counter({name: len(owed[name]) for name in owed})
    for name in filters:
        await visit(name)
    await eventually(lambda: count(gateway, "mqtt_messages") == 0)
