"""Persistent sessions, their backlog, and subscribers that fall behind."""

import weakref

import pytest

from gateway.limits import DAY
from gateway.testing import packets
from gateway.testing.waiting import eventually
from tests.mqtt.steps import assert_nothing_more, drops, leave, payloads, persistent, take, vanish
from tests.support.disk import stalled_disk


async def subscribe_and_leave(gateway, client_id="s", topic_filter="t", version=4, **options):
    client = await persistent(gateway, client_id, version, **options)
    await client.subscribe(topic_filter, qos=2)
    await leave(client)


async def publish_all(gateway, topic, payloads, qos=1):
    publisher = await gateway.mqtt()
    for payload in payloads:
        await publisher.send_publish(topic, payload, qos=qos)
    await publisher.publish("cmd/done")


def stored_messages(gateway):
    return gateway.rows("SELECT count(*) FROM mqtt_messages")[0][0]


async def test_a_backlog_waits_through_a_restart_and_is_then_cleared_from_disk(start_gateway, version):
    gateway = await start_gateway()
    token, sent = gateway.token(), [str(n) for n in range(1200)]
    for name in ("s", "other"):
        await subscribe_and_leave(gateway, name, version=version, token=token)
    await publish_all(gateway, "t", ["not kept"], qos=0)
    await publish_all(gateway, "t", sent)
    await eventually(lambda: stored_messages(gateway) == len(sent))  # once, for both sessions

    gateway = await start_gateway()
    for name in ("s", "other"):
        client = await persistent(gateway, name, version, token=token)
        assert client.connack.session_present == (version != 3)
        assert await payloads(client, len(sent)) == sent
    await eventually(lambda: stored_messages(gateway) == 0)


async def test_a_clean_start_discards_the_session(gateway, version):
    await subscribe_and_leave(gateway, version=version)
    await publish_all(gateway, "t", ["1"])
    client = await gateway.mqtt(version=version, client_id="s")
    assert not client.connack.session_present
    await publish_all(gateway, "t", ["2"])
    await assert_nothing_more(gateway, client)
    assert (stored_messages(gateway), await drops(gateway)) == (0, {"session_ended": 1})


@pytest.mark.parametrize("restart", [False, True])
async def test_what_was_in_flight_is_sent_again_under_the_same_ids(start_gateway, version, restart):
    gateway = await start_gateway()
    token = gateway.token()
    client, publisher = await persistent(gateway, "s", version, token=token), await gateway.mqtt()
    await client.subscribe("t", qos=2)
    for payload, qos in [("acknowledged", 1), ("released", 2), ("one", 1), ("two", 2)]:
        await publisher.publish("t", payload, qos=qos)
    ids = [(await client.expect(packets.PUBLISH)).packet_id for _ in range(4)]
    await client.send(packets.ack(packets.PUBACK, ids[0]) + packets.ack(packets.PUBREC, ids[1]))
    await client.expect(packets.PUBREL)
    await vanish(gateway, client, "s")

    gateway = await start_gateway() if restart else gateway
    client = await persistent(gateway, "s", version, token=token)
    await publish_all(gateway, "t", ["new"])
    again = [await client.receive() for _ in range(4)]
    assert [(p.kind, p.payload, p.dup) for p in again] == [
        (packets.PUBREL, b"", False),
        (packets.PUBLISH, b"one", True),
        (packets.PUBLISH, b"two", True),
        (packets.PUBLISH, b"new", False),
    ]
    assert [p.packet_id for p in again[:3]] == ids[1:] and again[3].packet_id not in ids[1:]


async def test_a_session_expires_and_time_away_counts_across_a_restart(start_gateway, clock):
    gateway = await start_gateway()
    token = gateway.token()
    for name in ("early", "late"):
        await subscribe_and_leave(gateway, name, version=5, session_expiry=50, token=token)
    clock.advance(30)
    gateway = await start_gateway()
    clock.advance(19)
    assert (await persistent(gateway, "early", 5, token=token)).connack.session_present
    clock.advance(2)
    assert not (await persistent(gateway, "late", 5, token=token)).connack.session_present


async def test_disconnect_can_shorten_or_lengthen_the_expiry_but_not_create_one(gateway, clock):
    await leave(await persistent(gateway, "c", 5, session_expiry=1), 0, session_expiry=50)
    clock.advance(30)
    client = await persistent(gateway, "c", 5)
    assert client.connack.session_present
    await leave(client, 0, session_expiry=0)

    client = await persistent(gateway, "c", 5, session_expiry=0)
    assert not client.connack.session_present
    await client.send(packets.disconnect(0, session_expiry=5))
    assert (await client.expect(packets.DISCONNECT)).reason == 0x82


async def test_a_client_is_told_when_it_asks_for_a_longer_session_than_it_gets(gateway):
    client = await persistent(gateway, "c", 5, session_expiry=0xFFFF_FFFF)
    assert client.connack.properties["session_expiry"] == 90 * DAY


async def test_sessions_are_limited(start_gateway):
    gateway = await start_gateway(limits={"sessions": 1})
    await subscribe_and_leave(gateway)
    assert (await gateway.mqtt(version=5)).connack.reason == 0x97
    assert (await persistent(gateway, "s")).connack.session_present


async def test_one_token_cannot_take_over_resume_or_clear_anothers_session(gateway):
    owner, intruder = gateway.token("device"), gateway.token("device")
    client = await persistent(gateway, "same", token=owner)
    await client.subscribe("t", qos=1)
    await gateway.mqtt(token=intruder, client_id="same")
    await leave(client)
    await publish_all(gateway, "t", ["private"])

    other = await persistent(gateway, "same", token=intruder)
    assert (other.connack.reason, other.connack.session_present) == (0, False)
    await assert_nothing_more(gateway, other)
    assert await payloads(await persistent(gateway, "same", token=owner), 1) == ["private"]


async def test_a_replaced_token_keeps_its_session_within_its_new_scope(gateway):
    client = await persistent(gateway, "s", token=gateway.token("device", name="probe"))
    await client.subscribe("kept", "secret", qos=1)
    await publish_all(gateway, "secret", ["in flight"])
    await vanish(gateway, client, "s")
    await publish_all(gateway, "secret", ["waiting"])
    await publish_all(gateway, "kept", ["1"])

    client = await persistent(
        gateway, "s", token=gateway.token("device", name="probe", topics=["kept"], replace=True)
    )
    await publish_all(gateway, "secret", ["live"])
    await publish_all(gateway, "kept", ["2"])
    assert await payloads(client, 2) == ["1", "2"]
    assert await drops(gateway) == {"out_of_scope": 2}


@pytest.mark.parametrize("limit", [{"backlog_messages": 3}, {"backlog_bytes": 6}])
async def test_a_full_backlog_keeps_the_oldest_and_counts_the_rest(start_gateway, limit):
    gateway = await start_gateway(limits=limit)
    await subscribe_and_leave(gateway)
    await publish_all(gateway, "t", "12345")
    session = next(s for s in (await gateway.call("getBrokerStatus"))["sessions"] if s["clientId"] == "s")
    assert (session["waiting"], session["dropped"], await drops(gateway)) == (3, 2, {"backlog_full": 2})

    client = await persistent(gateway, "s")
    assert await payloads(client, 3) == list("123")
    await client.until_pong()
    await publish_all(gateway, "t", "6")
    assert await payloads(client, 1) == ["6"]


async def test_an_expired_backlog_makes_room_while_its_client_is_away(start_gateway, clock):
    gateway = await start_gateway(limits={"backlog_messages": 2, "backlog_seconds": 30})
    await subscribe_and_leave(gateway)
    await publish_all(gateway, "t", "12")
    await eventually(lambda: stored_messages(gateway) == 2)
    clock.advance(60)
    await eventually(lambda: stored_messages(gateway) == 0)
    await publish_all(gateway, "t", "3")
    assert await payloads(await persistent(gateway, "s"), 1) == ["3"]
    assert await drops(gateway) == {"expired": 2}


async def stop_reading(gateway, qos, **options):
    client = await gateway.mqtt(client_id="stalled", version=5, **options)
    await client.subscribe("cmd/t", qos=qos)
    client.link._response.connection.transport.pause_reading()
    return client


async def flood(gateway, qos):
    """30 MB, which a healthy subscriber gets in full."""
    healthy, publisher = await gateway.mqtt(), await gateway.mqtt()
    await healthy.subscribe("cmd/t")
    for number in range(300):
        await publisher.publish("cmd/t", f"{number:<100000}", qos=qos)
        assert int((await healthy.receive()).payload) == number


async def test_a_stalled_reader_loses_qos_0_and_slows_nobody(start_gateway):
    gateway = await start_gateway(limits={"queue_bytes": 1_000_000})
    stalled = await stop_reading(gateway, 0)
    await flood(gateway, 0)
    dropped = (await drops(gateway))["queue_full"]
    stalled.link._response.connection.transport.resume_reading()
    assert [int(p) for p in await payloads(stalled, 300 - dropped)] == list(range(300 - dropped))
    assert dropped > 100


async def test_a_stalled_clean_reader_is_disconnected_rather_than_miss_qos_1_unawares(start_gateway):
    gateway = await start_gateway(limits={"queue_bytes": 1_000_000})
    stalled = await stop_reading(gateway, 1)
    await flood(gateway, 1)
    assert not (await gateway.agent()).get_connection("stalled")
    assert (await drops(gateway))["queue_full"] == 1
    stalled.link._response.close()


async def test_a_stalled_persistent_reader_waits_on_disk_and_loses_nothing(start_gateway):
    gateway = await start_gateway(limits={"queue_bytes": 1_000_000})
    stalled = await stop_reading(gateway, 1, clean=False, session_expiry=60)
    await flood(gateway, 1)
    assert (await gateway.agent()).get_connection("stalled")._outbox.socket.unsent_bytes < 1_000_000
    stalled.link._response.connection.transport.resume_reading()
    assert [int(m.payload) for m in await take(stalled, 300)] == list(range(300))
    assert await drops(gateway) == {}


async def test_a_clean_start_is_confirmed_only_once_the_old_session_is_gone_from_disk(gateway):
    await subscribe_and_leave(gateway)
    client = await gateway.mqtt_socket()
    with stalled_disk((await gateway.agent()).database):
        await client.send(packets.connect(4, "s", password=gateway.admin))
        with pytest.raises(TimeoutError):
            await client.link.receive(0.1)
    await client.expect(packets.CONNACK)
    assert gateway.rows("SELECT * FROM mqtt_sessions") == []


async def test_the_backlog_of_an_expired_member_goes_to_the_rest_of_its_share(gateway, clock):
    for name, expiry in [("brief", 10), ("lasting", 1000)]:
        await subscribe_and_leave(gateway, name, "$share/work/t", version=5, session_expiry=expiry)
    await publish_all(gateway, "t", "123456")
    clock.advance(11)
    assert sorted(await payloads(await persistent(gateway, "lasting", 5), 6)) == list("123456")
    await eventually(lambda: gateway.rows("SELECT client_id FROM mqtt_sessions") == [("lasting",)])
    assert await drops(gateway) == {}


async def test_a_stop_while_a_share_takes_over_a_backlog_keeps_the_members_new_session(start_gateway):
    """The file then has two sessions of one client id: the new one, and the one that has ended."""
    gateway = await start_gateway()
    token = gateway.token()
    await subscribe_and_leave(gateway, "member", "$share/work/t", version=5, token=token)
    await publish_all(gateway, "t", "1")
    store = (await gateway.agent())._instance.mqtt.store
    store.fetch_deliveries = lambda *_: None  # the stop comes before the old backlog is read
    client = await gateway.mqtt(version=5, client_id="member", clean=True, session_expiry=3600, token=token)
    await client.subscribe("u", qos=1)
    await leave(client)
    await publish_all(gateway, "u", "2")
    assert gateway.rows("SELECT expiry FROM mqtt_sessions ORDER BY id") == [(0,), (3600,)]

    gateway = await start_gateway()
    client = await persistent(gateway, "member", 5, token=token)
    assert client.connack.session_present
    assert await payloads(client, 1) == ["2"]


async def test_a_revoked_token_leaves_no_session_and_no_will(gateway):
    mourner, token = await gateway.mqtt(), gateway.token("device", name="stolen")
    await mourner.subscribe("wills/#")
    await subscribe_and_leave(gateway, token=token)
    present = await persistent(gateway, "present", token=token, will={"topic": "wills/a", "payload": "x"})
    gateway.core.tokens.revoke("stolen")
    assert await present.receive() is None
    await assert_nothing_more(gateway, mourner)
    assert gateway.rows("SELECT * FROM mqtt_sessions") == []


async def test_a_waiting_replay_keeps_no_replaced_payload_in_memory(gateway):
    publisher, broker = await gateway.mqtt(), (await gateway.agent())._instance.broker
    client = await gateway.mqtt(version=5, receive_maximum=1)
    await client.subscribe("blocker", qos=1)
    for _ in range(2):
        await publisher.publish("blocker")
    await publisher.publish("cmd/big", "old", retain=True)
    old = weakref.ref(broker.retained.get("cmd/big"))
    blocker = await client.expect(packets.PUBLISH)
    await client.subscribe("cmd/big")
    await publisher.publish("cmd/big", "new", retain=True)
    assert old() is None
    await client.send(packets.ack(packets.PUBACK, blocker.packet_id))
    assert await payloads(client, 2) == ["", "new"]
