import pytest

from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import BadAddress


@pytest.mark.parametrize(
    ("url", "hub", "websocket"),
    [
        ("http://127.0.0.1:8080", None, "ws://127.0.0.1:8080/mqtt"),
        ("http://127.0.0.1:8080/", "shed", "ws://127.0.0.1:8080/agents/sensor-hub/shed"),
        ("ws://pi.example:8080/mqtt", "shed", "ws://pi.example:8080/agents/sensor-hub/shed"),
        ("wss://pi.example/agents/sensor-hub/shed", None, "wss://pi.example:443/agents/sensor-hub/shed"),
        ("https://pi.example/sensors/", None, "wss://pi.example:443/sensors/mqtt"),
        ("HTTP://[::1]", None, "ws://[::1]:80/mqtt"),
    ],
)
def test_any_address_of_a_gateway_leads_to_its_websocket(url, hub, websocket):
    assert Endpoint.parse(url, hub).url("ws") == websocket


def test_mqtt_urls_have_the_usual_ports():
    assert [Endpoint.parse(f"{scheme}://pi.example").port for scheme in ("mqtt", "mqtts")] == [1883, 8883]


@pytest.mark.parametrize(
    ("url", "hub"),
    [
        ("", None),
        ("pi.example:8080", None),
        ("ftp://pi.example", None),
        ("http://", None),
        ("http://pi..example", None),
        ("http://pi example", None),
        ("http://pi.example:99999", None),
        ("http://pi.example:0", None),
        ("http://[::1", None),
        ("http://pi.example/a b", None),
        ("http://pi.example/?token=secret", None),
        ("mqtt://user:secret@pi.example", None),
        ("http://pi.example", "a/b"),
        ("http://pi.example", ".."),
        ("http://pi.example", ""),
        ("http://pi.example/agents/sensor-hub/shed", "barn"),
        ("mqtt://pi.example", "shed"),
    ],
)
def test_a_bad_address_is_refused_without_repeating_a_secret(url, hub):
    with pytest.raises(BadAddress) as refusal:
        Endpoint.parse(url, hub)
    assert "secret" not in str(refusal.value)
