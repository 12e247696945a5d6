"""A device cannot write into, or silence, a sensor that its token does not cover."""

import pytest

from tests.hub.decoders.harness import Hub

CONFIG = "homeassistant/sensor/one/config"
SCOPE = ("homeassistant/#", "mine/#")


@pytest.mark.parametrize(
    ("topic", "payload", "shared", "confined"),
    [
        ("mine/s", [{"bn": "boiler/", "n": "t", "v": 1}], "boiler", "mine/s/boiler"),
        ("v2/t", {"t": 1}, "thingsboard/client", "v2/t/client"),
        ("v1/gateway/telemetry", {"a": [{"t": 1}]}, "thingsboard/a", "v1/gateway/telemetry/a"),
        ("mine/BTtoMQTT/02AA", {"t": 1}, "ble/02AA", "mine/BTtoMQTT/02AA"),
        ("rtl_433/pi/events", {"model": "M", "t": 1}, "rtl_433/M", "rtl_433/pi/M"),
        ("rtl_433/pi/devices/M/t", "1", "rtl_433/M", "rtl_433/pi/M"),
    ],
)
def test_a_chosen_name_needs_the_tokens_cover(topic, payload, shared, confined):
    assert Hub().readings(topic, payload, scope=[topic, shared]) == [(shared, "t", 1)]
    assert Hub().readings(topic, payload, scope=[topic]) == [(confined, "t", 1)]


def test_discovery_about_other_topics_is_ignored():
    hub = Hub()
    config = {"cmd_t": "boiler/t", "stat_t": "boiler/p", "unit_of_meas": "V", "avty_t": "mine/status"}
    hub.send(CONFIG, config, scope=SCOPE)
    assert hub.readings("boiler/t", "1") == [("boiler", "t", 1)]
    assert hub.readings("boiler/p", "1") == [("boiler", "p", 1)]
    assert hub.presence("mine/status", "offline", scope=SCOPE) == {"mine": False}


def test_another_devices_config_cannot_be_withdrawn():
    hub = Hub()
    hub.send(CONFIG, {"stat_t": "boiler/p", "unit_of_meas": "bar"})
    hub.send(CONFIG, "", scope=SCOPE)
    assert hub.readings("boiler/p", "1") == [("boiler", "p", 1, "bar")]


def test_a_zigbee_list_changes_only_the_devices_that_its_token_covers():
    hub, topic = Hub(), "zigbee2mqtt/bridge/devices"
    for unit, scope in (("V", "#"), ("mV", topic)):
        exposes = [{"property": "v", "unit": unit}]
        hub.send(topic, [{"friendly_name": "a", "definition": {"exposes": exposes}}], scope=[scope])
    assert hub.readings("zigbee2mqtt/a", {"v": 1}) == [("zigbee2mqtt/a", "v", 1, "V")]


async def test_the_scope_is_the_publishers_token(gateway):
    device = await gateway.mqtt(token=gateway.token("device", topics=["mine/#"]))
    await device.publish("mine/s", '[{"bn": "boiler", "v": 1}, {"bn": "mine/tank", "v": 2}]')
    assert gateway.readings() == [("mine/s/boiler", "value", 1), ("mine/tank", "value", 2)]
