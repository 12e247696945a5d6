"""No publisher writes a sensor that belongs to topics that it does not cover."""

import json

import pytest

from gateway.testing import eventually

EUI = "0102030405060708"
UPLINK = f"device/{EUI}/event/up"
OWN_DECODER = """
import gateway
from gateway.hub.decoders import Sample

class Named:
    def reader_for(self, topic):
        return self.read if topic.last == "named" else None

    def read(self, payload, context):
        sample = Sample("boiler")
        sample.add("t", int(payload))
        return [sample]

class SensorHub(gateway.SensorHub):
    decoders = (Named(),)
"""


def chirpstack(t):
    return {"object": {"t": t}}


def things_stack(t):
    return {"uplink_message": {"decoded_payload": {"t": t}}}


def plain(t):
    return {"t": t}


@pytest.mark.parametrize(
    ("sensor", "payload", "owners", "others"),
    [
        (f"chirpstack/{EUI}", chirpstack, f"application/B/#{UPLINK}", f"application/A/#{UPLINK}"),
        ("ttn/app/probe", things_stack, "v3/app@t1/#devices/probe/up", "v3/app@t2/#devices/probe/up"),
        ("tasmota/kitchen", plain, "tele/kitchen/#SENSOR", "kitchen/tele/#SENSOR"),
        ("tasmota/kitchen", plain, "tele/kitchen/#SENSOR", "tasmota/#kitchen"),
        ("shed/a", plain, "shed/#a", "/shed/#a"),
        ("boiler", str, "cellar/#named", "attic/#named"),
    ],
    ids=["chirpstack", "tenants", "tasmota", "by its id", "empty level", "own decoder"],
)  # fmt: skip
async def test_another_token_gets_a_sensor_of_its_own(start_hub, tmp_path, sensor, payload, owners, others):
    """Each topic is written with a # where its token's filter ends."""
    (tmp_path / "own.py").write_text(OWN_DECODER)
    hub = start_hub("--agents", tmp_path / "own.py")
    hub.call("setAlertRule", name="Hot", sensor="#", metric="t", condition="above", threshold=30)

    async def publish(name, topic, value):
        device = await hub.device(topic.partition("#")[0] + "#", name=name)
        await device.report(topic.replace("#", ""), payload(value))

    await publish("owner", owners, 40)
    hub.crash()
    await publish("other", others, 20)
    await publish("replacement", owners, 41)
    assert (hub.values(sensor, "t"), hub.values(f"{sensor}@other", "t")) == ([40, 41], [20])
    assert hub.alert_events() == ["fired"]


async def test_nor_can_it_report_by_call_or_say_that_the_sensor_is_gone(hub):
    owner = await hub.device("tele/kitchen/#", will={"topic": "tele/kitchen/LWT", "payload": "Offline"})
    await owner.report("tele/kitchen/SENSOR", plain(1))
    other = await hub.device(
        "kitchen/#", "tasmota/#", will={"topic": "kitchen/tele/LWT", "payload": "Offline"}
    )
    watcher = await hub.device()
    await watcher.subscribe("kitchen/#")

    status, _ = hub.server.http(
        "/agents/sensor-hub/default/rpc/reportReading", other.token, ["tasmota/kitchen", 2]
    )
    await other.report("kitchen/tele/LWT", "Offline")
    await other.close()
    assert [(await watcher.receive()).payload for _ in range(2)] == [b"Offline"] * 2
    assert (status, hub.sensor("tasmota/kitchen")["presence"]) == (403, "online")

    await owner.close()
    await eventually(lambda: hub.sensor("tasmota/kitchen")["presence"] == "offline")


async def test_tokens_that_each_cover_one_metric_share_their_sensor(hub):
    for metric in ("temperature", "humidity"):
        await (await hub.device(f"house/attic/{metric}")).report(f"house/attic/{metric}", "1")
    whole = await hub.device("house/attic")
    await whole.report("house/attic", json.dumps({"light": 1}))
    hub.server.call(whole.token, "reportReading", "house/attic", 1, "noise")
    assert hub.sensor("house/attic")["metrics"].keys() == {"temperature", "humidity", "light", "noise"}


async def test_deleting_a_sensor_frees_its_id(hub):
    for application in "BA":
        device = await hub.device(f"application/{application}/#")
        await device.report(f"application/{application}/{UPLINK}", chirpstack(1))
        assert [sensor["sensorId"] for sensor in hub.call("listSensors")] == [f"chirpstack/{EUI}"]
        hub.call("deleteSensor", f"chirpstack/{EUI}")


async def test_an_admin_sees_that_an_id_is_taken_and_hands_the_sensor_over(hub):
    sensor, old, new = f"chirpstack/{EUI}", f"application/old/{UPLINK}", f"application/new/{UPLINK}"
    before, after = await hub.device("application/old/#"), await hub.device("application/new/#", name="new")
    for device, topic, value in [(before, old, 1), (before, old, 2), (after, new, 3), (after, new, 4)]:
        await device.report(topic, chirpstack(value))
    (notice,) = hub.call("listUnreadable")
    assert old in notice["reason"] and "setSensorTopic" in notice["reason"]

    hub.call("setSensorTopic", sensor, new)
    await before.report(old, chirpstack(5))
    await after.report(new, chirpstack(6))
    assert (hub.values(sensor, "t"), hub.values(f"{sensor}@new", "t")) == ([1, 2, 6], [3, 4])
