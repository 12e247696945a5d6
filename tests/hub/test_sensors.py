"""Presence, labels, units, and the limits that contain a runaway device."""

import json

import pytest

from gateway.hub.ingest import calls, messages
from gateway.hub.sensors import Sensors, feature
from gateway.testing import packets
from gateway.times import now_ms


class Time:
    def __init__(self):
        self.now = now_ms()

    def advance(self, seconds):
        self.now += seconds * 1000


@pytest.fixture
def time(monkeypatch):
    time = Time()
    for module in (messages, calls, feature):
        monkeypatch.setattr(module, "now_ms", lambda: time.now)
    return time


async def sensor(gateway, sensor_id="a"):
    (await gateway.agent()).get_feature(Sensors).check_silence(feature.now_ms())
    return next(s for s in await gateway.call("listSensors") if s["sensorId"] == sensor_id)


async def presence(gateway):
    return (await sensor(gateway))["presence"]


async def report_every(gateway, time, seconds, times=3):
    for _ in range(times):
        time.advance(seconds)
        await gateway.call("reportReading", "a", 1)


@pytest.mark.parametrize("interval", [20, 300, 86_400])
async def test_a_sensor_is_offline_after_three_of_its_own_intervals(gateway, time, interval):
    await report_every(gateway, time, interval)
    time.advance(interval * 3 - 1)
    assert await presence(gateway) == "online"
    time.advance(2)
    assert await presence(gateway) == "offline"
    await report_every(gateway, time, 1, times=1)
    assert await presence(gateway) == "online"


async def test_silence_reaches_web_clients_by_itself(start_gateway, time, monkeypatch):
    monkeypatch.setattr(feature, "SILENCE_CHECK_SECONDS", 0.01)
    gateway = await start_gateway()
    await report_every(gateway, time, 20)
    web = await gateway.web()
    await web.greeting()
    time.advance(100)
    await web.state_where(lambda state: state["sensors"]["a"]["presence"] == "offline")


async def test_a_sensor_is_not_blamed_for_the_gateways_absence(start_gateway, time):
    await report_every(await start_gateway(), time, 20)
    time.advance(5000)
    gateway = await start_gateway()
    assert await presence(gateway) == "unknown"
    time.advance(61)
    assert await presence(gateway) == "offline"


async def test_a_sensor_that_announces_itself_is_believed_also_after_a_restart(start_gateway, time):
    gateway = await start_gateway()
    device = await gateway.mqtt()
    await device.publish("a/availability", "online")
    await report_every(gateway, time, 20)
    time.advance(10**6)
    assert await presence(gateway) == "online"

    await device.publish("a/availability", "offline")
    await gateway.call("reportReading", "a", 1, "value", time.now - 60_000)  # late, not back
    gateway = await start_gateway()
    assert await presence(gateway) == "offline"
    await gateway.call("reportReading", "a", 1)
    assert await presence(gateway) == "online"


async def test_a_sensor_behind_a_bridge_goes_with_it_and_can_still_fall_silent_afterwards(gateway, time):
    bridge = await gateway.mqtt()

    async def after(topic, payload, seconds=0):
        await bridge.publish(f"zigbee2mqtt/{topic}", payload)
        time.advance(seconds)
        return (await sensor(gateway, "zigbee2mqtt/a"))["presence"]

    assert await after("a", '{"t": 1}') == "online"
    assert await after("bridge/state", "offline") == "offline"
    assert await after("a", '{"t": 2}') == "online"
    assert await after("a", '{"t": 3}', seconds=10**5) == "offline"


async def test_the_user_can_say_how_long_a_silence_may_be(gateway, time):
    await report_every(gateway, time, 20)
    await gateway.call("setSilentAfter", "a", 1000)
    time.advance(999)
    assert await presence(gateway) == "online"
    await gateway.call("setSilentAfter", "a", None)
    assert await presence(gateway) == "offline"


async def test_a_clock_that_ran_ahead_does_not_freeze_the_latest_value(gateway, time):
    for value, ahead in [(1, 7_200_000), (2, 7_100_000), (3, 0), (4, -5000)]:
        await gateway.call("reportReading", "a", value, "value", time.now + ahead)
        assert (await sensor(gateway))["metrics"]["value"]["value"] == (1 if value < 3 else 3)


async def test_a_reading_from_the_future_gives_way_to_a_slow_clock_and_stays_beaten(start_gateway, time):
    gateway = await start_gateway()
    await gateway.call("reportReading", "a", 1, "value", time.now + 3_600_000)
    time.advance(70)
    await gateway.call("reportReading", "a", 2, "value", time.now - 120_000)
    assert (await sensor(gateway))["metrics"]["value"]["value"] == 2
    assert (await sensor(await start_gateway()))["metrics"]["value"]["value"] == 2


async def test_a_client_that_keeps_changing_its_id_leaves_room_for_other_tokens(start_gateway):
    gateway = await start_gateway(limits={"series": 20, "series_per_client": 5})
    token = gateway.token("device")
    for number in range(30):
        await (await gateway.mqtt(token=token, version=5)).publish(f"runaway/{number}", "1")
    assert len(gateway.readings()) == 18
    await gateway.call("reportReading", "newcomer", 1)


async def test_a_clock_over_a_day_off_is_flagged_until_it_is_right(gateway, time):
    device = await gateway.mqtt()
    await device.publish("a", json.dumps({"ts": time.now - 2 * 86_400_000, "t": 1}))
    assert (await sensor(gateway))["clockOff"] is True
    await device.publish("a", json.dumps({"ts": time.now, "t": 1}))
    assert "clockOff" not in await sensor(gateway)


async def test_a_label_and_a_unit_apply_at_once_and_survive_a_restart(start_gateway):
    gateway = await start_gateway()
    await gateway.call("reportReading", "a", 1, "t", None, "K")
    await gateway.call("setLabel", "a", " Cellar ")
    await gateway.call("setUnit", "a", "t", "C", False)
    assert (await sensor(gateway))["metrics"]["t"]["unit"] == "°C"

    gateway = await start_gateway()
    await gateway.call("reportReading", "a", 2, "t")
    described = await sensor(gateway)
    assert (described["label"], described["metrics"]["t"]["unit"]) == ("Cellar", "°C")
    assert gateway.rows("SELECT unit FROM readings") == [("°C",)] * 2

    await gateway.call("setUnit", "a", "t", None)
    assert gateway.rows("SELECT unit FROM readings ORDER BY value") == [("K",), (None,)]
    assert (await sensor(gateway))["metrics"]["t"]["unit"] is None


@pytest.mark.parametrize(
    "call",
    [
        ("setLabel", ["b", "x"]),
        ("setUnit", ["a", "typo", "V"]),
        ("setSilentAfter", ["b", 5]),
        ("deleteSensor", ["b"]),
    ],
)
async def test_an_unknown_sensor_or_metric_is_named(gateway, call):
    await gateway.call("reportReading", "a", 1)
    assert (await gateway.post(*call))[0] == 404


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b'{"cut": 1', "not valid JSON"),
        (b"\xff\xd8\xff", "binary"),
        (b"x" * 5000, "over 255 bytes"),
        (b'{"a":' * 20 + b"1" + b"}" * 20, "nested more than 16 deep"),
        (json.dumps({f"k{n}": n for n in range(50_001)}).encode(), "more than 50000"),
    ],
    ids=["cut", "binary", "long", "deep", "wide"],
)
async def test_an_unreadable_message_is_delivered_and_kept_with_its_reason(gateway, payload, cause):
    listener, device = await gateway.mqtt(), await gateway.mqtt(client_id="probe")
    await listener.subscribe("#")
    assert (await device.publish("a/b", payload)).kind == packets.PUBACK
    assert (await listener.receive()).payload == payload
    (kept,) = await gateway.call("listUnreadable")
    assert (kept["topic"], kept["clientId"], kept["size"]) == ("a/b", "probe", len(payload))
    assert cause in kept["reason"] and kept["payload"] == payload[:2048].decode(errors="backslashreplace")
    assert gateway.readings() == []


async def test_the_unreadable_list_is_bounded_and_one_topic_cannot_fill_it(gateway):
    device = await gateway.mqtt()
    for topic in [*(f"t/{n}" for n in range(600)), *["noisy"] * 600]:
        await device.send_publish(topic, "{")
    await device.until_pong()
    topics = [kept["topic"] for kept in await gateway.call("listUnreadable")]
    assert topics == ["noisy"] * 10 + [f"t/{n}" for n in range(599, 109, -1)]


@pytest.mark.parametrize(
    ("limit", "topic", "payload"),
    [("series_per_client", "runaway/{}/t", "1"), ("metrics_per_sensor", "runaway", '{{"t{}": 1}}')],
)
async def test_a_runaway_device_is_stopped_before_it_harms_the_others(start_gateway, limit, topic, payload):
    gateway = await start_gateway(limits={"series": 10, limit: 5})
    runaway = await gateway.mqtt(version=5)
    reasons = [(await runaway.publish(topic.format(n), payload.format(n))).reason for n in [*range(12), 0]]
    assert reasons == [0] * 5 + [0x97] * 7 + [0]
    assert "limit of 5" in (await gateway.call("listUnreadable"))[0]["reason"]
    assert (await (await gateway.mqtt(version=5)).publish("newcomer/t", "1")).reason == 0
