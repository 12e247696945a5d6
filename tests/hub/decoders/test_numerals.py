"""Text that looks like a number stays text, and a number that came as text is a number."""

import cbor2
import pytest

from gateway.hub.decoders import Sample, Skipped, parse_object, read_object
from tests.hub.decoders.harness import DATATYPE, LONG, NAME, STRING, Always, Hub, sparkplug

ICCID = "89445001021983048261"
LARGEST = 2**64 - 1

# A series' values in the order that they are sent, and what is stored. None means the same text.
SERIES = [
    ("firmware", ["1.9", "1.10", "2", "2.0.1"], None),
    ("swVersion", ["1.10"], None),
    ("sw", ["1.9", "1.10"], None),
    ("hw", ["1.0"], None),
    ("serial", ["00123456", "12345678", "7"], None),
    ("serial_number", ["12345678", "00123456"], None),
    ("meter_number", ["12345678", "00123456"], None),
    ("version.core", ["1.9", "1.10"], None),
    ("firmware.current", ["1.9", "1.10"], None),
    ("iccid", [ICCID, ICCID[:19]], None),
    ("phone", ["+4915112345678"], None),
    ("servicecode", ["0H", "0A", "00", "10", "0Y", "-H"], None),
    ("x", ["00123456", "10000000", "00123457"], None),
    ("x", ["04AB", "1234", "12E4", "0412", "AB04", "9000"], None),
    ("x", ["12E45678", "12345678", "12E00003"], None),
    ("x", ["1.9.2", "1.10", "1.11"], None),
    ("x", [ICCID], None),
    ("x", ["0H"], None),
    ("x", ["0x1F"], None),
    ("x", ["21.50", "21.00", "-0.50", "+3", "1e3", "1.5E-3"], [21.5, 21.0, -0.5, 3, 1000.0, 0.0015]),
    ("x", ["00123.40", "00123.50", "10000.00"], [123.4, 123.5, 10000.0]),
    ("x", ["045", "120", "07"], [45, 120, 7]),
    ("x", ["10000", "09999"], [10000, 9999]),
    ("x", ["21.5", "error", "21.50", "E101", "1234", "0999"], [21.5, "error", 21.5, "E101", 1234, 999]),
    ("x", [str(LARGEST)], [LARGEST]),
    ("x", ["1", "2", "3", "04", "-5", "6.50", "1e2", "8"], [1, 2, 3, 4, -5, 6.5, 100.0, 8]),
    ("total_kwh", ["00123456"], [123456]),
    ("PAPP", ["00750"], [750]),
    ("hw", ["55.50"], [55.5]),
    ("error_code", ["0", "4012", "-1"], [0, 4012, -1]),
    ("job_id", ["999", "1000"], [999, 1000]),
    ("conversion", ["1.10"], [1.1]),
]


def typed(values):
    return [(type(value), value) for value in values]


def values(hub, *message):
    return [reading[2] for reading in hub.readings(*message)]


@pytest.mark.parametrize(("key", "sent", "stored"), SERIES)
def test_a_series_is_the_same_in_json_bare_or_in_a_batch(key, sent, stored):
    hub = Hub()
    in_json = [value for text in sent for value in values(hub, "a", {key: text})]
    bare = [value for text in sent for value in values(hub, f"b/{key}", text)]
    batch = values(hub, "c", [{key: text} for text in sent])
    assert typed(in_json) == typed(bare) == typed(batch) == typed(stored or sent)


@pytest.mark.parametrize(
    ("payload", "stored"),
    [
        ("21.5C", (21.5, "°C")),
        ("5A", (5, "A")),
        ("0230V", (230, "V")),
        ("12kWh", (12, "kWh")),
        ("3 H", (3, "H")),
    ],
)
def test_a_known_unit_needs_no_space(payload, stored):
    assert Hub().readings("a/x", payload) == [("a", "x", *stored)]


def test_a_json_number_is_a_number_under_any_key():
    assert typed(values(Hub(), "a", '{"version": 1.10, "serial": 12345678}')) == typed([1.1, 12345678])


def test_a_series_that_was_stored_as_numbers_turns_to_text_only_by_its_key():
    hub = Hub()
    hub.latest = {("a", "fw"): 1.1, ("a", "serial"): 123456, ("a", "x"): 123456}
    assert values(hub, "a", {"fw": "1.10", "serial": "00123456", "x": "00123456"}) == [
        "1.10",
        "00123456",
        123456,
    ]


@pytest.mark.parametrize(
    ("component", "config", "sent", "stored"),
    [
        ("sensor", {"unit_of_meas": "m³"}, "00123456", 123456),
        ("sensor", {"stat_cla": "total_increasing"}, "00123456", 123456),
        ("number", {}, "0042", 42),
        ("sensor", {"dev_cla": "enum"}, "1.10", "1.10"),
        ("text", {}, "21.50", "21.50"),
        ("text", {}, "5A", "5A"),
    ],
)
def test_discovery_decides(component, config, sent, stored):
    hub = Hub()
    hub.send("a/x", "3")
    hub.send(f"homeassistant/{component}/a/config", config | {"stat_t": "a/x"})
    hub.send(f"homeassistant/{component}/b/config", config | {"stat_t": "b", "val_tpl": "{{ value_json.x }}"})
    assert values(hub, "a/x", sent) + values(hub, "b", {"x": sent}) == [stored, stored]


def test_so_do_homie_and_a_map():
    hub = Hub(map=[{"topic": "gas", "sensor": "gas", "metric": "x", "unit": "l"}])
    hub.send("homie/a/n/x/$datatype", "string")
    hub.send("homie/5/b/$description", {"nodes": {"n": {"properties": {"x": {"datatype": "string"}}}}})
    assert values(hub, "homie/a/n/x", "1.10") == values(hub, "homie/5/b/n/x", "1.10") == ["1.10"]
    assert values(hub, "gas", "00123456") == [123456]


def test_a_users_decoder_follows_the_same_rules_and_may_ask_for_the_past():
    def read(payload, context):
        previous = Sample("a")
        previous.add("previous", context.latest("a", "t"))
        return [read_object("a", parse_object(payload)), previous]

    hub = Hub(Always(read))
    assert values(hub, "a", {"fw": "1.10", "t": "21.50"}) == ["1.10", 21.5]
    assert values(hub, "a", {}) == [21.5]


@pytest.mark.parametrize("number", [2**53 + 1, 2**63, LARGEST])
def test_an_unsigned_counter_is_exact_in_every_format(number):
    for message in [
        ("a/n", str(number)),
        ("a/n", f"{number} Wh"),
        ("a", {"n": number}),
        ("a", {"n": str(number)}),
        ("a", [{"n": {"m": [number]}}]),
        ("a", f"m n={number}u"),
        ("a", [{"n": "n", "bv": 1, "v": number - 1}]),
        ("a", cbor2.dumps([{0: "n", 2: number}])),
        ("spBv1.0/g/NBIRTH/n", sparkplug({NAME: "n", DATATYPE: 8, LONG: number})),
        ("tele/a/SENSOR", {"COUNTER": {"C1": number}}),
        ("a/status/input:0", {"counts": {"total": number}}),
        ("homie/a/b/n", str(number)),
        ("rtl_433/pi/events", {"model": "M", "n": number}),
        ("v2/t", {"ts": 1, "values": {"n": number}}),
        ("application/1/device/2/event/up", {"object": {"n": number}}),
    ]:
        assert typed(values(Hub(), *message)) == typed([number]), message


def test_a_longer_whole_number_keeps_its_digits():
    assert (
        values(Hub(), "a", {"n": int(ICCID)}) == values(Hub(), "a", {"n": int(ICCID), "m": None}) == [ICCID]
    )


LONG_TEXT = "é" * 128


@pytest.mark.parametrize(
    "message",
    [
        ("a", {"t": 1, "note": LONG_TEXT}),
        ("a", [{"t": 1, "more": {"note": "7" * 256}}]),
        ("a", f'm t=1,note="{LONG_TEXT}"'),
        ("a", [{"n": "t", "v": 1}, {"n": "note", "vs": LONG_TEXT}]),
        ("v2/t", {"t": 1, "note": LONG_TEXT}),
        ("spBv1.0/g/NDATA/n", sparkplug({NAME: "t", LONG: 1}, {NAME: "note", STRING: LONG_TEXT})),
    ],
)
def test_long_text_is_named_and_the_rest_is_stored(message):
    hub = Hub()
    skipped = hub.send(*message)[-1]
    assert isinstance(skipped, Skipped) and "note' was left out: it is text of over 255" in skipped.reason
    assert values(hub, *message) == [1]
