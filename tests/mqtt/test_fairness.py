"""No token takes messages, or room, away from another."""

import sqlite3
from contextlib import closing

import pytest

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
)

JOBS = "$share/workers/jobs/#"


async def send_jobs(client, numbers):
    for number in numbers:
        await client.publish("jobs/a", number)


async def test_a_viewer_takes_no_job_from_workers_who_still_share_across_tokens(serve):
    server = serve()
    roles = ["viewer", "device", "viewer", "device"]
    members = [await connect_to(server, server.token(role)) for role in roles]
    for member in members:
        assert await member.subscribe(JOBS, qos=1) == [1]
    await send_jobs(await connect_to(server, server.token()), "1234")
    for member, expected in zip(members, ["1234", "13", "1234", "24"], strict=True):
        assert await payloads(member, len(expected)) == list(expected)


async def test_a_viewers_clients_share_with_each_other_and_pass_nothing_to_a_worker(gateway):
    token = gateway.token("viewer")
    dying, steady = [await gateway.mqtt(token=token) for _ in range(2)]
    worker = await gateway.mqtt()
    for member in (dying, steady, worker):
        await member.subscribe(JOBS, qos=1)
    await send_jobs(await gateway.mqtt(), "12")
    assert (await payloads(steady, 1), await payloads(worker, 2)) == (["2"], ["1", "2"])
    await dying.close()
    assert await payloads(steady, 1) == ["1"]
    await assert_nothing_more(gateway, worker)


@pytest.mark.parametrize("is_connected", [False, True])
async def test_a_worker_that_becomes_a_viewer_gives_its_jobs_back(gateway, is_connected):
    demoted = await persistent(gateway, "w", token=gateway.token("device", name="w"))
    await demoted.subscribe(JOBS, "news", qos=1)
    if not is_connected:
        await leave(demoted)
    publisher, worker = await gateway.mqtt(), await gateway.mqtt()
    await send_jobs(publisher, "12")
    await publisher.publish("news", "its own")
    await worker.subscribe(JOBS, qos=1)

    token = gateway.token("viewer", name="w", replace=True)
    assert await payloads(worker, 2) == ["1", "2"]
    await send_jobs(publisher, "34")
    assert await payloads(worker, 2) == ["3", "4"]
    assert await payloads(await persistent(gateway, "w", token=token), 3) == ["its own", "3", "4"]


async def test_a_viewers_session_from_format_1_gives_its_jobs_back_and_keeps_the_rest(serve):
    server = serve()
    server.stop()
    viewer, worker = server.token("viewer", name="viewer"), server.token("device", name="worker")
    write_format_1(server)
    server.start()
    client = await connect_to(server, worker, "c", clean=False)
    assert await payloads(client, 2) == ["the worker's job", "the viewer's job"]
    await send_jobs(await connect_to(server, worker), "12")
    assert await payloads(client, 2) == ["1", "2"]
    assert await payloads(await connect_to(server, viewer, "c", clean=False), 3) == ["news", "1", "2"]


def write_format_1(files):
    create_format_1(files)
    with closing(sqlite3.connect(files.file())) as file, file:
        for session, owner in enumerate(["worker", "viewer"], 1):
            file.execute("INSERT INTO mqtt_sessions VALUES (?, ?, 'c', 3600, NULL)", (session, owner))
            row = (session, JOBS, f'{{"filter":"{JOBS}","qos":1}}')
            file.execute("INSERT INTO mqtt_subscriptions VALUES (?, ?, ?)", row)
        waiting = [
            (1, 1, b"the worker's job", JOBS),
            (2, 1, b"the viewer's job", JOBS),
            (2, 2, b"news", None),
        ]
        for number, (session, sequence, payload, shared) in enumerate(waiting, 1):
            row = (number, payload)
            file.execute("INSERT INTO mqtt_messages VALUES (?, 'jobs/a', ?, 1, 0, '', x'00', NULL)", row)
            row = (session, sequence, number, shared)
            file.execute("INSERT INTO mqtt_deliveries VALUES (?, ?, ?, 1, 0, '', 20, 9e9, NULL, 0, ?)", row)


@pytest.mark.parametrize("limit", [{"MESSAGES": "30"}, {"BYTES": str(30 * (2 * 256 + 2 * 6 + 1))}])
async def test_a_token_that_fills_the_retained_store_leaves_room_and_can_be_cleared(serve, limit):
    server = serve(env={f"GATEWAY_LIMITS_RETAINED_{name}": value for name, value in limit.items()})
    admin, camera = server.token(), server.token("device", topics=["cam/#"], name="camera")

    async def retain(token, name, count):
        client = await connect_to(server, token, version=5)
        return [(await client.publish(f"{name}/{n:02}", "x", retain=True)).reason for n in range(count)]

    assert await retain(camera, "cam", 32) == [0] * 30 + [0x97] * 2
    server.kill()
    server.start()
    assert await retain(camera, "cam", 32) == [0] * 30 + [0x97] * 2
    assert await retain(server.token("device"), "cmd", 12) == [0] * 10 + [0x97] * 2
    assert await retain(admin, "set", 3) == [0] * 3

    assert server.call(admin, "getBrokerStatus")["retainedByToken"]["camera"] == 30
    assert server.call(admin, "clearRetained", "+/00", "camera", True) == 1
    assert server.call(admin, "clearRetained", "cam/#") == 30
    server.kill()
    server.start()
    assert server.call(admin, "getBrokerStatus")["retained"] == 13
    assert server.http("/agents/sensor-hub/default/rpc/clearRetained", admin, ["cam/#/x"])[0] == 400


async def test_a_3_1_1_device_goes_on_when_its_message_cannot_be_retained(start_gateway):
    gateway = await start_gateway(limits={"retained_bytes": 600})
    device, subscriber = await gateway.mqtt(), await gateway.mqtt()
    await subscriber.subscribe("a/#")
    sent = [("a/b", "1"), ("a/c", "2"), ("a/b", "3" + " " * 100)]
    for topic, payload in sent:
        assert (await device.publish(topic, payload, retain=True)).kind == packets.PUBACK
    assert await payloads(subscriber, 3) == [payload for _, payload in sent]
    assert sorted(value for *_, value in gateway.readings()) == [1, 2, 3]
    assert gateway.rows("SELECT * FROM mqtt_retained") == []  # and not the outdated 1
    assert await drops(gateway) == {"not_retained": 2}
    assert (await gateway.post("publishMessage", ["a/d", "x" * 600, 1, True]))[0] == 400


async def test_a_token_with_every_session_keeps_no_other_out(start_gateway):
    gateway = await start_gateway(limits={"sessions": 6})
    greedy = gateway.token("device")
    clients = [await gateway.mqtt(token=greedy, version=5) for _ in range(7)]
    assert [client.connack.reason for client in clients] == [0] * 6 + [0x97]
    assert (await gateway.mqtt(version=5)).connack.reason == 0


async def test_a_tokens_subscriptions_and_wills_are_bounded_across_its_sessions(start_gateway):
    gateway = await start_gateway(limits={"session_bytes": 3000})
    greedy, will = gateway.token("device"), {"topic": "w", "payload": "x" * 2300}
    first = await gateway.mqtt(token=greedy, version=5, will=will)
    assert (await gateway.mqtt(token=greedy, version=5, will=will)).connack.reason == 0x97
    second = await gateway.mqtt(token=greedy, version=5)
    assert await second.subscribe(*"abc") == [0, 0, 0x97]
    assert await (await gateway.mqtt(version=5)).subscribe(*"abc") == [0, 0, 0]
    await leave(first)
    assert await second.subscribe("c") == [0]


async def test_a_viewer_gets_a_small_part_of_the_sessions_and_their_memory(start_gateway):
    gateway = await start_gateway(limits={"sessions": 200, "session_bytes": 6000})
    token = gateway.token("viewer")
    clients = [await persistent(gateway, name, 5, token=token) for name in "abc"]
    assert [client.connack.reason for client in clients] == [0, 0, 0x97]
    assert await (await gateway.mqtt(token=token, version=5)).subscribe(*"abc") == [0, 0, 0x97]


async def test_an_admin_ends_sessions_by_token_or_client_id(serve):
    server = serve()
    admin, tokens = server.token(), {name: server.token("viewer", name=name) for name in "xy"}
    clients = {(n, c): await connect_to(server, tokens[n], c, clean=False) for n in "xy" for c in "abc"}
    for (_, client_id), client in clients.items():
        await client.subscribe("#", qos=1)
        if client_id != "c":
            await leave(client)
    server.call(admin, "publishMessage", "cmd/a", "1")

    assert server.http("/agents/sensor-hub/default/rpc/endSessions", admin, [])[0] == 400
    assert server.call(admin, "endSessions", "x", "a") == 1
    assert server.call(admin, "endSessions", "x", None, True) == 1
    assert server.call(admin, "endSessions", clientId="c") == 2
    assert server.rows("SELECT owner, client_id FROM mqtt_sessions") == [("y", "a"), ("y", "b")]
    await clients["x", "c"].expect(packets.PUBLISH)
    assert await clients["x", "c"].receive() is None
    assert server.call(admin, "endSessions", "y") == 2
    await eventually(lambda: server.rows("SELECT * FROM mqtt_messages") == [])
