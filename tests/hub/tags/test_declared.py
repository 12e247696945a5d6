"""A sensor that is declared before it first reports."""

import pytest

from gateway.hub.ingest import calls
from gateway.hub.sensors import Sensors, feature
from gateway.testing.in_process import HUB
from gateway.testing.waiting import wait_until
from gateway.times import now_ms
from tests.support.processes import run_gateway

DETAILS = {"label": "Freezer", "tags": {"room": "Cellar"}, "silentAfter": 60}
DECLARED = {"sensorId": "a", "presence": "unknown", "lastSeen": 0, "metrics": {}, "declared": True} | DETAILS


@pytest.fixture
def presence_after(monkeypatch):
    now = now_ms()
    for module in (calls, feature):
        monkeypatch.setattr(module, "now_ms", lambda: now)

    async def wait(gateway, seconds):
        nonlocal now
        sensors = (await gateway.agent()).get_feature(Sensors)
        now += seconds * 1000
        sensors.check_silence(now)
        return (await gateway.call("listSensors"))[0]["presence"]

    return wait


async def test_it_is_listed_through_sleep_and_restarts_until_it_is_deleted(gateway, start_gateway):
    for _ in range(2):
        await gateway.call("declareSensor", sensorId="a", **DETAILS)
    await gateway.hibernate()
    assert await gateway.call("listSensors") == [DECLARED]
    gateway = await start_gateway()
    assert await gateway.call("listSensors") == [DECLARED]

    await gateway.call("deleteSensor", "a")
    assert await gateway.call("listSensors") == []
    assert await (await start_gateway()).call("listSensors") == []


@pytest.mark.parametrize(("silent_after", "seconds"), [(60, 60), (None, 3600)])
async def test_it_goes_offline_counting_from_the_declaration(presence_after, gateway, silent_after, seconds):
    await gateway.call("reportReading", "b", 1)
    await presence_after(gateway, 10_000)
    await gateway.call("declareSensor", sensorId="a", silentAfter=silent_after)
    assert await presence_after(gateway, seconds - 1) == "unknown"
    assert await presence_after(gateway, 2) == "offline"
    await gateway.call("reportReading", "a", 1)
    assert await presence_after(gateway, 0) == "online"


async def test_its_first_reading_makes_it_ordinary(gateway, start_gateway):
    await gateway.call("declareSensor", sensorId="a", **DETAILS)
    await (await gateway.mqtt()).publish("a/temperature", "-18")
    await gateway.call("declareSensor", "a")
    for sensor in await gateway.call("listSensors") + await (await start_gateway()).call("listSensors"):
        assert sensor.items() >= DETAILS.items()
        assert "declared" not in sensor
        assert (sensor["presence"], sensor["metrics"]["temperature"]["value"]) == ("online", -18)


async def test_an_import_is_not_its_first_reading(gateway):
    await gateway.call("declareSensor", "a")
    await gateway.call("importReadings", [{"sensorId": "a", "metric": "value", "value": 1, "ts": 1000}])
    assert (await gateway.call("listSensors"))[0]["declared"]


async def test_what_walks_over_series_passes_it_by(gateway):
    await gateway.call("declareSensor", sensorId="a", **DETAILS)
    assert (await gateway.call("deleteSeries", "#"))["series"] == 0
    assert (await gateway.call("getOverview"))["byPresence"] == {"unknown": 1}
    assert await gateway.call("query", "SELECT * FROM readings") == []
    export = await gateway.http.get(f"{HUB}/export", params={"token": gateway.admin})
    assert len((await export.text()).splitlines()) == 1
    status, body = await gateway.post("getHistory", [{"sensorId": "a"}])
    assert (status, "has no metric 'value'" in body["error"]) == (404, True)
    assert await gateway.call("listSensors") == [DECLARED]


async def test_a_refusal_declares_nothing(start_gateway):
    gateway = await start_gateway(limits={"series": 1})
    _, body = await gateway.post("declareSensor", {"sensorId": "b", "tags": {" ": "x"}})
    assert "needs a name" in body["error"]
    await gateway.call("declareSensor", "a")
    _, body = await gateway.post("declareSensor", ["b"])
    assert "limit of 1 sensors" in body["error"]
    assert [sensor["sensorId"] for sensor in await gateway.call("listSensors")] == ["a"]


async def test_a_mistyped_id_is_put_right_by_a_rename(gateway, start_gateway):
    await gateway.call("declareSensor", sensorId="typo", **DETAILS)
    await gateway.call("renameSensor", "typo", "a")
    assert await gateway.call("listSensors") == [DECLARED]
    assert await (await start_gateway()).call("listSensors") == [DECLARED]


@pytest.mark.parametrize(("old", "new"), [("a", "real"), ("real", "a")])
async def test_merged_with_one_that_reports_under_another_id(gateway, start_gateway, old, new):
    await gateway.call("declareSensor", sensorId="a", **DETAILS)
    await gateway.call("reportReading", "real", 1)
    await gateway.call("renameSensor", old, new)
    await gateway.call("reportReading", "real", 2)
    for [sensor] in (await gateway.call("listSensors"), await (await start_gateway()).call("listSensors")):
        assert sensor.items() >= (DETAILS | {"sensorId": new, "presence": "online"}).items()
        assert "declared" not in sensor


def test_it_is_missed_after_a_crash(serve):
    server = serve()
    token = server.token()
    server.call(token, "declareSensor", "freezer", None, {"room": "Cellar"}, 1)
    server.kill()
    server.start()
    rule = {"name": "Quiet", "sensor": "#", "tags": {"room": "Cellar"}, "condition": "silent"}
    server.call(token, "setAlertRule", **rule, holdSeconds=1)
    wait_until(lambda: [alert["sensorId"] for alert in server.call(token, "listAlerts")] == ["freezer"])
    wait_until(lambda: server.call(token, "listSensors", presence="offline"))
    _, row = run_gateway("sensors", "--data", server.data).stdout.splitlines()
    assert row.split() == ["freezer", "offline"]

    server.call(token, "deleteSensor", "freezer")
    assert server.call(token, "listAlerts") == []
