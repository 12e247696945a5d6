"""What devices say of their series counts, from the first reading on and whenever they say it."""

import json

import pytest

from gateway.hub.decoders import Sample, Unreadable
from gateway.hub.decoders.results import Declaration
from tests.hub.decoders.harness import Always, Hub


async def kinds(gateway):
    sensors = await gateway.call("listSensors")
    names = [{"sensorId": s["sensorId"], "metric": metric} for s in sensors for metric in s["metrics"]]
    return {each["metric"]: each["kind"] for each in await gateway.call("describeSeries", names)}


def declared(results):
    return {each.reading.metric: each.kind for each in results if isinstance(each, Declaration)}


@pytest.mark.parametrize("is_config_first", [True, False])
@pytest.mark.parametrize(
    ("component", "config", "topic", "payload", "expected"),
    [
        ("sensor", {"stat_cla": "total_increasing"}, "node/sensor/x/state", "7", {"x": "counter"}),
        ("sensor", {"state_class": "measurement", "unit_of_meas": "L"}, "butt/x", "7", {"x": "gauge"}),
        ("sensor", {"dev_cla": "enum", "val_tpl": "{{ value_json.x }}"}, "fan", '{"x": 3}', {"x": "state"}),
        ("sensor", {"device_class": "power"}, "plug/x", "0", {"x": "gauge"}),
        ("binary_sensor", {"payload_on": "255"}, "door/x", "7", {"x": "state"}),
        (
            "sensor",
            {"state_class": "total", "value_template": "{{ value_json.SML.in }}"},
            "tele/meter/SENSOR",
            '{"SML": {"in": 7, "out": 7}}',
            {"SML.in": "counter", "SML.out": "gauge"},
        ),
    ],
)
async def test_discovery(start_gateway, is_config_first, component, config, topic, payload, expected):
    messages = [
        (topic, payload),
        (f"homeassistant/{component}/x/config", json.dumps(config | {"stat_t": topic})),
    ]
    gateway = await start_gateway()
    for message in messages[::-1] if is_config_first else messages:
        await (await gateway.mqtt()).publish(*message)
        gateway = await start_gateway()
    assert await kinds(gateway) == expected


async def test_a_sensor_that_its_payload_names_is_declared_at_its_next_message(gateway):
    config = {"stat_t": "hall", "stat_cla": "total", "val_tpl": "{{ value_json.x }}"}
    device, report = await gateway.mqtt(), ("hall", '{"device_id": "a", "x": 7}')
    for message in (report, ("homeassistant/sensor/x/config", json.dumps(config)), report):
        await device.publish(*message)
    assert await kinds(gateway) == {"x": "counter"}
    await gateway.call("setKind", "hall/a", "x", "gauge")
    assert await kinds(gateway) == {"x": "gauge"}


async def test_a_series_that_was_there_before_its_format_spoke(gateway):
    await gateway.call("reportReading", "tasmota/plug", 7, "ENERGY.Period", None, "Wh")
    assert await kinds(gateway) == {"ENERGY.Period": "counter"}
    await (await gateway.mqtt()).publish("tele/plug/SENSOR", '{"ENERGY": {"Period": 8}}')
    assert await kinds(gateway) == {"ENERGY.Period": "gauge"}


@pytest.mark.parametrize(
    ("topic", "payload", "expected"),
    [
        (
            "tele/plug/SENSOR",
            {"ENERGY": {"Total": 1, "Today": [1], "Yesterday": 1, "Power": 1}},
            {"ENERGY.Total": "counter", "ENERGY.Today.0": "counter", "ENERGY.Yesterday": "gauge"},
        ),
        ("stat/plug/POWER2", "ON", {"POWER2": "state"}),
        ("shellies/em/emeter/0/total", "7", {"emeter.0.total": "counter"}),
        ("shellies/em/emeter/0/energy", "7", {"emeter.0.energy": "gauge"}),
        ("shellies/pm/relay/0/energy", "7", {"relay.0.energy": "counter"}),
        (
            "pm/status/switch:0",
            {"output": True, "apower": 1, "ret_aenergy": {"total": 1}},
            {"switch:0.output": "state", "switch:0.ret_aenergy.total": "counter"},
        ),
        ("em/status/emdata:0", {"a_total_act_energy": 1}, {"emdata:0.a_total_act_energy": "counter"}),
        ("zigbee2mqtt/plug", {"energy": 1, "contact": True}, {"energy": "counter", "contact": "state"}),
        ("rtl_433/pi/events", {"model": "m", "rain_in": 1, "rain_rate_in_h": 1}, {"rain_in": "counter"}),
        ("node/binary_sensor/door/state", "ON", {"door": "state"}),
    ],
)
def test_a_format_declares_its_kinds_once(topic, payload, expected):
    hub = Hub()
    assert [declared(hub.send(topic, payload)) for _ in range(2)] == [expected, {}]


def test_a_users_decoder_declares_kinds():
    def read(payload, context):
        sample = Sample("a")
        sample.add(payload.decode(), 1)
        return [sample]

    decoder = Always(read)
    decoder.kind_of = lambda topic, metric: {"turns": "counter", "odd": "meter"}.get(metric)
    hub = Hub(decoder)
    assert [declared(hub.send("a", name)) for name in ("turns", "speed")] == [{"turns": "counter"}, {}]
    with pytest.raises(Unreadable, match="kind_of gives one of gauge, counter, state"):
        hub.send("a", "odd")


async def test_a_kind_is_declared_for_a_sensor_that_has_been_renamed(gateway):
    device = await gateway.mqtt()
    await device.publish("old/x", "7")
    await gateway.call("renameSensor", "old", "new")
    await device.publish(
        "homeassistant/sensor/x/config", json.dumps({"stat_t": "old/x", "stat_cla": "total"})
    )
    assert await kinds(gateway) == {"x": "counter"}
