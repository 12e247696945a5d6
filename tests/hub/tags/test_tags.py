"""Tags from the owner and from discovery, and what they select."""

import json

import pytest

from gateway import SensorHub
from gateway.hub.decoders import Sample, Tagged
from gateway.hub.tags import SensorTags
from tests.hub.decoders.harness import Always

KITCHEN = {"room": "Kitchen"}
CONFIG = "homeassistant/sensor/plug/power/config"


async def tags_of(gateway):
    return {sensor["sensorId"]: sensor.get("tags") for sensor in await gateway.call("listSensors")}


async def refusal(gateway, method, *arguments):
    status, body = await gateway.post(method, list(arguments))
    assert 400 <= status < 500, body
    return body["error"]


async def configure(device, state_topic="zigbee2mqtt/plug", topic=CONFIG, **details):
    config = {"stat_t": state_topic, "val_tpl": "{{ value_json.power }}", "dev": details}
    await device.publish(topic, json.dumps(config))


@pytest.fixture
async def house(gateway):
    rooms = {"oven": "Kitchen", "fridge": "Kitchen", "lamp": "Hall"}
    for sensor_id, room in rooms.items():
        await gateway.call("reportReading", sensor_id, 5, "power")
        await gateway.call("setTags", sensor_id, {"room": room, "site": "Home"})
    await gateway.call("reportReading", "shed", 5)
    return gateway


async def test_tags_are_replaced_trimmed_and_in_the_state_after_a_restart(house, start_gateway):
    await house.call("setTags", "oven", {" floor": "1 "})
    await house.call("setTags", "lamp", {})
    states = (await (await start_gateway()).agent()).state["sensors"]
    assert states["oven"]["tags"] == {"floor": "1"}
    assert "tags" not in states["lamp"]


async def test_tags_narrow_the_list_and_are_counted(house):
    found = await house.call("listSensors", tags=KITCHEN | {"site": "Home"})
    assert [sensor["sensorId"] for sensor in found] == ["fridge", "oven"]
    assert await house.call("listSensors", tags=KITCHEN | {"site": "Work"}) == []
    counts = {"site": {"Home": 3}, "room": {"Kitchen": 2, "Hall": 1}}
    assert (await house.call("getOverview"))["byTag"] == counts


@pytest.mark.parametrize("method", ["getHistory", "getStatistics"])
async def test_tags_select_series(house, method):
    await house.call("setTags", "shed", KITCHEN)  # which has no power
    found = await house.call(method, [{"sensorId": "shed"}, {"tags": KITCHEN, "metric": "power"}], 0)
    assert [series["sensorId"] for series in found] == ["shed", "fridge", "oven"]

    wrong = {"tags": {"room": "Attic"}, "metric": "power"}
    assert "No sensor with room = 'Attic' has the metric 'power'" in await refusal(house, method, wrong, 0)
    for wrong in ({"metric": "power"}, {"sensorId": "oven", "tags": KITCHEN}):
        assert "either a sensorId or tags" in await refusal(house, method, wrong, 0)


@pytest.mark.parametrize(
    "tags", [{"room": 1}, {"": "a"}, {" ": "a"}, {"a": "x" * 101}, {str(n): "a" for n in range(21)}, ["a"]]
)
async def test_bad_tags_change_nothing(house, tags):
    before = await tags_of(house)
    await refusal(house, "setTags", "oven", tags)
    assert await tags_of(house) == before


async def test_tags_go_with_their_sensor(house, start_gateway):
    await house.call("deleteSensor", "oven")
    await house.call("reportReading", "oven", 1)
    assert (await tags_of(house))["oven"] is None
    assert (await tags_of(await start_gateway()))["oven"] is None


async def test_observers_hear_only_of_real_changes(house):
    heard = []
    (await house.agent()).get_feature(SensorTags).on_change.append(lambda sensor: heard.append(sensor.id))
    await house.call("editSensors", {"site": "Home"}, {"tags": KITCHEN})
    assert heard == ["lamp"]


async def test_a_bulk_edit_changes_only_what_it_names(house):
    changes = {"tags": {"floor": "0", "site": None}, "silentAfter": 60}
    assert await house.call("editSensors", KITCHEN, changes) == 2
    assert await house.call("editSensors", ["oven", "oven"], {"silentAfter": None}) == 1
    assert await house.call("editSensors", KITCHEN, {}) == 2
    sensors = {s["sensorId"]: (s.get("tags"), s.get("silentAfter")) for s in await house.call("listSensors")}
    assert sensors == {
        "fridge": (KITCHEN | {"floor": "0"}, 60),
        "oven": (KITCHEN | {"floor": "0"}, None),
        "lamp": ({"room": "Hall", "site": "Home"}, None),
        "shed": (None, None),
    }


async def test_a_refused_bulk_call_changes_no_sensor(house):
    before, many = await tags_of(house), {"tags": {str(n): "a" for n in range(19)}}
    assert "'oven' would have more than 20" in await refusal(house, "editSensors", ["shed", "oven"], many)
    assert "no sensor 'nobody'" in await refusal(house, "deleteSensors", ["shed", "nobody"])
    await refusal(house, "deleteSensors", {})  # which every sensor would match
    assert await tags_of(house) == before


async def test_sensors_are_deleted_by_tag(house):
    assert await house.call("deleteSensors", KITCHEN) == 2
    assert list(await tags_of(house)) == ["lamp", "shed"]


@pytest.mark.parametrize("config_first", [True, False])
async def test_discovery_gives_tags_whichever_comes_first(gateway, start_gateway, config_first):
    device = await gateway.mqtt()
    if not config_first:
        await device.publish("zigbee2mqtt/plug", '{"power": 5}')
    await configure(device, suggested_area="Kitchen", mf="Acme", mdl=7)
    if config_first:
        await device.publish("zigbee2mqtt/plug", '{"power": 5}')
    expected = [KITCHEN | {"manufacturer": "Acme"}]
    assert list((await tags_of(gateway)).values()) == expected
    assert list((await tags_of(await start_gateway())).values()) == expected


async def test_the_owners_tags_win_over_discovery(gateway):
    device = await gateway.mqtt()
    await configure(device, sa="Kitchen", mf="Acme")
    await device.publish("zigbee2mqtt/plug", '{"power": 5}')
    [plug] = await tags_of(gateway)
    await gateway.call("editSensors", [plug], {"tags": {"room": "Pantry", "manufacturer": None}})
    await configure(device, sa="Hall", mf="Acme")
    await device.publish("zigbee2mqtt/plug", '{"power": 6}')
    assert await tags_of(gateway) == {plug: {"room": "Pantry"}}

    await gateway.call("setTags", plug, {})
    assert await tags_of(gateway) == {plug: {"room": "Hall", "manufacturer": "Acme"}}


async def test_discovery_tags_the_sensor_that_the_topics_format_names(gateway):
    device = await gateway.mqtt()
    entity = {"p": "sensor", "stat_t": "tele/plug/SENSOR", "val_tpl": "{{ value_json.ENERGY.Power }}"}
    config = {"dev": {"sa": "Kitchen"}, "cmps": {"power": entity}}
    await device.publish("homeassistant/device/plug/config", json.dumps(config))
    for _ in range(2):  # and again once it has been deleted
        for watts in range(3):
            await device.publish("tele/plug/SENSOR", json.dumps({"ENERGY": {"Power": watts}}))
        assert list((await tags_of(gateway)).values()) == [KITCHEN]
        await gateway.call("deleteSensors", KITCHEN)


async def test_devices_that_share_a_topic_get_only_the_tags_that_they_agree_on(gateway):
    device = await gateway.mqtt()
    await configure(device, "shared", sa="Kitchen", mf="Acme")
    await configure(device, "shared", "homeassistant/sensor/other/config", sa="Hall", mf="Acme")
    await device.publish("shared", '{"power": 5}')
    assert await tags_of(gateway) == {"shared": {"manufacturer": "Acme"}}


async def test_a_device_cannot_tag_a_sensor_that_is_not_its_own(gateway):
    await (await gateway.mqtt()).publish("tele/plug/SENSOR", '{"power": 5}')
    other = await gateway.mqtt(token=gateway.token("device", topics=["homeassistant/#", "tasmota/#"]))
    await configure(other, "tasmota/plug", sa="Elsewhere")
    await other.publish("tasmota/plug", '{"power": 5}')
    assert (await tags_of(gateway))["tasmota/plug"] is None


async def test_a_users_decoder_gives_tags_and_hears_of_bad_ones(start_gateway):
    def read(payload, context):
        sample = Sample("probe")
        sample.add("depth", 1)
        return [sample, Tagged("probe", json.loads(payload))]

    gateway = await start_gateway(type("SensorHub", (SensorHub,), {"decoders": (Always(read),)}))
    device = await gateway.mqtt()
    await device.publish("well", '{"site": "Farm"}')
    await device.publish("well", '{"site": 7}')
    assert await tags_of(gateway) == {"probe": {"site": "Farm"}}
    assert "Expected `str`" in (await gateway.call("listUnreadable"))[0]["reason"]


async def test_tags_follow_a_rename_and_the_replacements_win_a_merge(house, start_gateway):
    await house.call("renameSensor", "oven", "cooker")
    await house.call("setTags", "shed", {"room": "Garden"})
    await house.call("renameSensor", "lamp", "shed")
    home = {"site": "Home"}
    expected = {"cooker": KITCHEN | home, "fridge": KITCHEN | home, "shed": {"room": "Garden"} | home}
    assert await tags_of(house) == expected
    assert await house.call("editSensors", {"room": "Hall"}, {}) == 0
    found = await house.call("getHistory", {"tags": home, "metric": "power"})
    assert [series["sensorId"] for series in found] == list(expected)
    house = await start_gateway()
    assert await tags_of(house) == expected
    assert await house.call("editSensors", home, {}) == 3


async def test_discovery_follows_a_rename(gateway):
    device = await gateway.mqtt()
    await device.publish("zigbee2mqtt/plug", '{"power": 5}')
    await gateway.call("renameSensor", *await tags_of(gateway), "kettle")
    await configure(device, sa="Kitchen")
    assert await tags_of(gateway) == {"kettle": KITCHEN}
