"""A limit never stops delivery or known series, and nothing that it leaves out goes unseen."""

import json
import random
import string
import uuid

import pytest

from gateway.hub.series.patterns import NamePatterns
from gateway.testing import eventually
from gateway.times import now_ms
from tests.support.processes import run_gateway

QUOTA_EXCEEDED = 0x97
chance = random.Random(0)


def new_uuid():
    return uuid.UUID(int=chance.getrandbits(128))


async def publish_all(device, messages):
    for topic, payload in messages:
        await device.send_publish(topic, payload)
    await device.report("done/set", "")


async def test_a_time_in_a_key_costs_only_that_key(start_hub):
    hub = start_hub(metrics_per_sensor=300)
    plug, listener, start = await hub.device(), await hub.device(), now_ms()
    await listener.subscribe("plug")
    messages = [("plug", json.dumps({"power": n, f"at_{start + n}": 7})) for n in range(320)]
    await publish_all(plug, messages[:250])
    (runaway,) = hub.call("listRunawayNames")
    assert runaway == {"sensor": "plug", "metric": "at_[0-9]?????*", "series": 250}
    assert len(hub.server.events("runaway_names")) == 1

    for message in messages[250:]:
        assert await plug.report(*message)
    assert [(await listener.receive()).payload.decode() for _ in messages] == [text for _, text in messages]
    assert hub.values("plug", "power") == list(range(320))
    assert f"no room for at_{start + 319} = 7" in hub.call("listUnreadable")[0]["reason"]

    pattern = {"sensor": runaway["sensor"], "metric": runaway["metric"]}
    assert hub.call("deleteSeries", **pattern, dryRun=True)["series"] == 299 and hub.count() == 320 + 299
    assert hub.call("deleteSeries", **pattern, ignore=True)["series"] == 299
    assert hub.call("listRunawayNames") == []
    hub.crash()
    plug = await hub.device()
    await plug.report("plug", {"power": 1, "at_1000000": 7, "voltage": 230})
    assert hub.sensor("plug")["metrics"].keys() == {"power", "voltage"} and hub.count() == 322

    assert hub.call("listIgnoredSeries") == [pattern] and hub.call("stopIgnoringSeries", **pattern)
    await plug.report("plug", {"at_1000000": 7})
    assert hub.values("plug", "at_1000000") == [7]


async def test_replies_on_ever_new_topics_are_delivered_and_push_no_other_problem_out(start_hub):
    hub = start_hub(series_per_client=50)
    service, listener = await hub.device(), await hub.device()
    await listener.subscribe("replies/#")
    await service.report("broken", "{")
    topics = [f"replies/{new_uuid()}" for _ in range(600)]
    await publish_all(service, [(topic, '{"ok": 1}') for topic in topics])
    assert await service.report(f"replies/{new_uuid()}", {"ok": 1})
    assert [(await listener.receive()).topic for _ in topics] == topics
    assert [kept["topic"] for kept in hub.call("listUnreadable")][10:] == ["broken"]
    assert hub.call("deleteSeries", "replies/+")["series"] == 50 and hub.call("listSensors") == []


async def test_a_fleet_whose_names_come_again_is_no_runaway(hub):
    await publish_all(await hub.device(), [(f"fleet/{n}/t", "1") for n in range(250)])
    assert hub.call("listRunawayNames")
    await publish_all(await hub.device(), [(f"fleet/{n}/t", "2") for n in range(5)])
    assert hub.call("listRunawayNames") == []


@pytest.mark.parametrize(
    "limit", [{"series_per_client": 1100}, {"series": 1300, "series_per_client": 5000}], ids=str
)
@pytest.mark.parametrize(
    "name",
    [lambda n: f"noisy{n}/t", lambda n: "noisy/" + "".join(chance.choices(string.ascii_lowercase, k=9))],
    ids=["numbered", "random"],
)
async def test_a_noisy_device_behind_a_bridge_leaves_room_for_a_good_one(start_hub, tmp_path, limit, name):
    upstream = start_hub()
    (tmp_path / "bridge.toml").write_text(
        f"""[[bridges]]
        name = "up"
        url = "mqtt://127.0.0.1:{upstream.server.mqtt_port}"
        username = "bridge"
        password = "{upstream.admin}"
        in = ["site/#"]"""
    )
    hub = start_hub("--config", tmp_path / "bridge.toml", **limit)
    await eventually(lambda: any(s["subscriptions"] for s in upstream.call("getBrokerStatus")["sessions"]))
    device = await upstream.device()
    for n in range(1400):
        await device.send_publish(f"site/{name(n)}", "1", qos=1)
    await device.send_publish("site/good1", '{"t": 21, "rh": 40}', qos=1)
    await eventually(lambda: hub.call("listSensors", "good1"))
    assert hub.sensor("site/good1")["metrics"].keys() == {"t", "rh"} and hub.count() < 1300


@pytest.mark.parametrize(
    ("names", "spared"),
    [
        (["1760000000", "1760000001"], "power"),
        (["2027-01-01T10:00:00", "2027-01-02T11:30:00"], "today"),
        ([str(new_uuid()), str(new_uuid())], "status"),
        (["pid.a4c138ff", "pid.0b12cd34"], "pid.count"),
        (["pv_1760000000", "pv_1760000001"], "pv_1"),
        (["k3x9qm2zp0wq", "0a7ttz1hhgfe"], "state"),
        (["t[1]", "t[22]"], "t1"),
    ],
)
def test_the_pattern_of_a_name_matches_its_kind_and_no_other(names, spared):
    (pattern,) = {NamePatterns().of("a", name, remember=True) for name in names}
    assert all(map(pattern.matches_metric, names)) and not pattern.matches_metric(spared)


async def test_a_backfill_is_stored(hub):
    start = now_ms() - 10**7
    rows = [{"ts": start + n * 1000, "a": n, "b": -n} for n in range(5001)]
    assert (await (await hub.device(version=5)).report("logger", rows)).reason == 0
    assert hub.count() == 10_002


async def test_one_that_is_too_large_is_refused_or_else_kept_whole(start_hub):
    hub = start_hub(readings_per_message=100)
    rows = [{"ts": now_ms() - n * 1000, "a": n, "b": -n} for n in range(101)]
    answer = await (await hub.device(version=5)).report("logger", rows)
    assert answer.reason == QUOTA_EXCEEDED and "100 readings" in answer.properties["reason_string"]
    assert await (await hub.device()).report("logger", rows)
    hub.crash()
    kept = hub.call("listUnreadable")[0]
    assert kept["isWhole"] and json.loads(hub.call("getUnreadablePayload", kept["id"])) == rows


def test_an_import_is_not_held_to_a_clients_share(start_hub, tmp_path):
    hub, file = start_hub(series=100, series_per_client=50), tmp_path / "all.csv"
    file.write_text("time,sensor_id,metric,value\n" + "".join(f"1760000000,s{n},t,1\n" for n in range(100)))
    assert run_gateway("import", file, "--data", hub.server.data).returncode == 0
    assert hub.count() == 100


async def test_deleting_a_metric_ends_its_alert(hub):
    hub.call("setAlertRule", name="High", sensor="a", metric="x", condition="above", threshold=0)
    await (await hub.device()).report("a", {"x": 1, "y": 1})
    hub.call("deleteSeries", "a", "x")
    assert hub.alert_events() == ["fired", "resolved"] and hub.sensor("a")["metrics"].keys() == {"y"}


def test_a_deletion_of_many_steps_is_whole_after_a_crash(hub):
    hub.call("reportReadings", [{"sensorId": f"junk/{n}", "value": n} for n in range(1000)])
    hub.call("reportReading", "good", 1)
    assert hub.call("deleteSeries", sensor="junk/#", dryRun=True)["series"] == 1000
    assert hub.call("deleteSeries", "junk/#")["series"] == 1000
    hub.crash()
    assert [sensor["sensorId"] for sensor in hub.call("listSensors")] == ["good"]


def test_a_call_stores_no_secret(hub):
    values = {"pin_code": "4711", "pin": 7391, "password": "hunter2", "battery": 90}
    readings = [{"sensorId": "lock", "metric": metric, "value": value} for metric, value in values.items()]
    assert hub.call("reportReadings", readings) == {"accepted": 1}
    assert hub.sensor("lock")["metrics"].keys() == {"battery"} and hub.count() == 1
