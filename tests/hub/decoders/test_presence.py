"""Each format's presence names the same sensor as its readings."""

import pytest

from tests.hub.decoders.harness import INT, NAME, Hub, sparkplug

METRIC = sparkplug({NAME: "t", INT: 1})

READING_AND_WILL = {
    "bare": ("shed/t", "1", "shed/status", "OFFLINE"),
    "json": ("shed", '{"t": 1}', "shed/status", '{"state": "offline"}'),
    "json on its own topic": ("yard/shed", '{"t": 1}', "yard/shed", '{"state": "offline"}'),
    "tasmota": ("plug/stat/POWER", "ON", "plug/tele/LWT", "Offline"),
    "zigbee2mqtt": ("zigbee2mqtt/a/b", '{"t": 1}', "zigbee2mqtt/a/b/availability", "offline"),
    "zigbee2mqtt's bridge": ("zigbee2mqtt/a", '{"t": 1}', "zigbee2mqtt/bridge/state", '{"state": "offline"}'),
    "shelly 1": ("shellies/a/relay/0", "on", "shellies/a/online", "false"),
    "shelly 2": ("a/b/status/input:0", '{"state": true}', "a/b/online", "false"),
    "homie 4": ("homie/a/n/p", "1", "homie/a/$state", "disconnected"),
    "homie 5": ("homie/5/a/n/p", "1", "homie/5/a/$state", "lost"),
    "rtl_433": ("rtl_433/pi/events", '{"model": "M", "t": 1}', "rtl_433/pi/availability", "offline"),
    "esphome": ("node/sensor/t/state", "1", "node/status", "offline"),
    "sparkplug device": ("spBv1.0/g/DBIRTH/n/d", METRIC, "spBv1.0/g/DDEATH/n/d", b""),
    "sparkplug device's node": ("spBv1.0/g/DBIRTH/n/d", METRIC, "spBv1.0/g/NDEATH/n", METRIC),
}


@pytest.mark.parametrize("messages", READING_AND_WILL.values(), ids=READING_AND_WILL)
async def test_a_will_marks_the_sensor_offline(gateway, messages):
    topic, payload, will_topic, will = messages
    device = await gateway.mqtt(will={"topic": will_topic, "payload": will})
    await device.publish(topic, payload)
    assert [sensor["presence"] for sensor in await gateway.call("listSensors")] == ["online"]

    watcher = await gateway.mqtt()
    await watcher.subscribe(will_topic)
    await device.close()
    assert (await watcher.receive()).topic == will_topic
    assert [sensor["presence"] for sensor in await gateway.call("listSensors")] == ["offline"]


def test_a_receiver_takes_its_own_sensors_with_it_and_does_not_vouch_for_them():
    hub = Hub()
    for _ in range(2):
        hub.send("rtl_433/pi/devices/A/1/t", "1")
        hub.send("rtl_433/pi/events", {"model": "A", "id": 1, "t": 1})
        hub.send("rtl_433/pi/events", {"model": "B", "t": 1})
        hub.send("rtl_433/shed/events", {"model": "C", "t": 1})
    assert hub.presence("rtl_433/pi/availability", "offline") == {"rtl_433/A/1": False, "rtl_433/B": False}
    assert hub.presence("rtl_433/pi/availability", "online") == {}


def test_the_zigbee_bridge_does_not_vouch_for_its_devices():
    hub, bridge = Hub(), "zigbee2mqtt/bridge/state"
    hub.send("homeassistant/sensor/a/config", {"stat_t": "zigbee2mqtt/a/t", "avty": [{"topic": bridge}]})
    assert hub.presence(bridge, "online") == {}
