"""What device lists, descriptions and births teach, and that it is forgotten again."""

import json

from tests.hub.decoders.harness import (
    ALIAS,
    DATATYPE,
    FLOAT,
    INT,
    LONG,
    NAME,
    NOW,
    PROPERTIES,
    STRING,
    TIME,
    Hub,
    protobuf,
    sparkplug,
)

DEVICES = "zigbee2mqtt/bridge/devices"


def device(name, *exposes):
    return {"friendly_name": name, "definition": {"exposes": exposes}}


def test_zigbee_units_come_from_nested_features():
    hub = Hub()
    climate = {"type": "climate", "features": [{"property": "local_temperature", "unit": "°C"}]}
    composite = {"property": "timer", "features": [{"property": "left", "unit": "s"}]}
    hub.send(DEVICES, [{"friendly_name": 7}, device("valve", climate, composite)])
    assert hub.readings("zigbee2mqtt/valve", {"local_temperature": 19, "timer": {"left": 5}}) == [
        ("zigbee2mqtt/valve", "local_temperature", 19, "°C"),
        ("zigbee2mqtt/valve", "timer.left", 5, "s"),
    ]


def test_a_zigbee_device_that_leaves_the_list_is_forgotten():
    hub, volts = Hub(), {"property": "voltage", "unit": "V"}
    hub.send(DEVICES, [device("old", volts)])
    hub.send(DEVICES, [device("new", volts)])
    assert hub.readings("zigbee2mqtt/old/voltage", "1") == [("zigbee2mqtt/old", "voltage", 1)]
    assert hub.readings("zigbee2mqtt/new/voltage", "1") == [("zigbee2mqtt/new", "voltage", 1, "V")]
    hub.send(DEVICES, "")
    assert hub.facts == {}


async def test_a_zigbee_list_of_four_mebibytes_is_read(gateway):
    exposes = [{"type": "numeric", "access": 1, "property": f"p{n}", "unit": "W"} for n in range(40)]
    listing = json.dumps([device(f"d{n}", *exposes) for n in range(1540)])
    assert 4_000_000 < len(listing) < 4 * 1024 * 1024
    client = await gateway.mqtt()
    await client.publish(DEVICES, listing)
    await client.publish("zigbee2mqtt/d1539", '{"p39": 2}')
    assert gateway.rows("SELECT metric, unit FROM readings") == [("p39", "W")]


def test_homie_units_last_until_they_are_emptied():
    hub = Hub()
    hub.send("homie/5/tank/$description", {"nodes": {"water": {"properties": {"level": {"unit": "%"}}}}})
    hub.send("homie/well/water/level/$unit", "m")
    assert hub.readings("homie/5/tank/water/level", "3") == [("homie/tank", "water.level", 3, "%")]
    hub.send("homie/5/tank/$description", "")
    hub.send("homie/well/water/level/$unit", "")
    assert hub.facts == {}


def test_rtl_433_fields_are_dropped_only_from_a_receiver_that_sends_events():
    hub = Hub()
    hub.send("rtl_433/pi/events", {"model": "Old Probe", "id": 1, "humidity": 40})
    assert hub.readings("rtl_433/pi/devices/Old_Probe/1/humidity", "40") == []
    assert hub.readings("rtl_433/shed/devices/Old_Probe/1/humidity", "40") == [
        ("rtl_433/Old_Probe/1", "humidity", 40, "%")
    ]


def test_sparkplug_data_is_read_by_the_latest_birth():
    hub, sensor = Hub(), "sparkplug/g/n/d"
    unit = protobuf((1, "Quality"), (1, "engUnit"), (2, protobuf((3, 192))), (2, protobuf((8, "C"))))
    birth = sparkplug(
        {NAME: "a/t", ALIAS: 0, DATATYPE: 9, PROPERTIES: unit},
        {NAME: "small", ALIAS: 1, DATATYPE: 1},
        {NAME: "long", DATATYPE: 4},
    )
    hub.send("spBv1.0/g/DBIRTH/n/d", birth)
    data = sparkplug(
        {ALIAS: 0, FLOAT: 21.3},
        {ALIAS: 1, INT: 0xFE},
        {ALIAS: 1, INT: 0xFFFF_FFFD},
        {NAME: "long", LONG: 2**64 - 1},
        {NAME: "text", STRING: "42"},
        {ALIAS: 9, INT: 1},
    )
    assert hub.readings("spBv1.0/g/DDATA/n/d", data) == [
        (sensor, "a.t", 21.3, "°C"),
        (sensor, "small", -2),
        (sensor, "small", -3),
        (sensor, "long", -1),
        (sensor, "text", "42"),
    ]
    hub.send("spBv1.0/g/DBIRTH/n/d", sparkplug({NAME: "other", ALIAS: 1, DATATYPE: 7}))
    data = sparkplug({ALIAS: 0, FLOAT: 1.0}, {ALIAS: 1, INT: 0xFE})
    assert hub.readings("spBv1.0/g/DDATA/n/d", data) == [(sensor, "other", 254)]


def test_a_sparkplug_metric_has_its_own_time_or_the_payloads():
    data = sparkplug({NAME: "a", TIME: NOW - 5, INT: 1}, {NAME: "b", INT: 2})
    assert [sample.time for sample in Hub().send("spBv1.0/g/NDATA/n", data)] == [NOW - 5, NOW]
