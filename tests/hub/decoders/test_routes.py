"""What a route learns of its topic makes later messages cheaper, and changes no result."""

import sys

import pytest

from gateway.hub.decoders import Context, routing
from tests.hub.decoders.harness import NOW, Hub
from tests.hub.decoders.secret_messages import PIN


@pytest.mark.parametrize("topic", ["house/attic", "passage/spindle"])
@pytest.mark.parametrize("payload", [b'{"t":21.5,"error_code":3}', b'{"ts":1760000000,"t":1}', b"21.5"])
def test_known_numbers_take_at_most_four_calls(topic, payload):
    hub, events = Hub(), []
    for _ in range(2):
        expected = hub.send(topic, payload)
    route, context = hub.routes[topic], Context("client", bool, NOW, {})
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        [sample] = route.decode(payload, context)
    finally:
        sys.setprofile(None)
    assert sample.readings == expected[0].readings and events.count("call") <= 4


def test_a_route_that_has_learnt_reads_as_a_new_one_does():
    messages = [
        {"t": 1, "pin": 4, "said": "ts", "also": "device_id", "long": "x" * 200},
        {"t": 2**64, "pin": int(PIN), "ts": 1760000000},
        {"t": "21.50", "device_id": "b"},
        {"t": {"password": PIN}, "": 1},
        '{"t": 1e999, "said": 1}',
        {"t": f"rtsp://ann:{PIN}@camera"},
    ]
    hub = Hub()
    for message in messages * 2:
        assert hub.readings("a", message) == Hub().readings("a", message)


def test_ever_new_keys_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(routing, "MAX_NAME_BYTES", 10_000)
    hub = Hub()
    for n in range(1_000):
        assert hub.readings("a", {f"at_{n}": n}) == [("a", f"at_{n}", n)]
    assert len(hub.routes["a"].ordinary_names) <= 100
