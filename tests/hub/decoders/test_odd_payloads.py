"""No payload raises anything but Unreadable, or gives what the hub could not store.

Random bytes seldom get past a parser, so these are real messages with parts replaced by odd things.
"""

import json
import math
import os
import random
import sqlite3
from contextlib import closing

import cbor2
import pytest

from gateway.hub.decoders import Availability, Sample, Unreadable
from gateway.hub.series.readings import MAX_NAME_CHARACTERS, MAX_TEXT_BYTES, MAX_UNIT_CHARACTERS
from tests.hub.decoders import test_formats
from tests.hub.decoders.harness import FLOAT, NAME, Hub, protobuf, sparkplug
from tests.hub.test_device_payloads import CASES, payload_of

ROUNDS = int(os.environ.get("ODD_PAYLOAD_ROUNDS", 12_000))
MAPS = [
    {"topic": "house/+/#", "sensor": "{2}", "metric": "{2}"},
    {"topic": "site/+", "sensor": "{1}", "key": "lux"},
]
MESSAGES = [
    *((case["topic"], payload_of(case)) for case in CASES.values()),
    *((topic, payload) for topic, payload, _ in test_formats.CASES.values()),
    ("homie/5/vent-2/$description", {"nodes": {"motor": {"properties": {"running": {"unit": "V"}}}}}),
    (
        "homeassistant/light/a/config",
        {"stat_t": "lab/air12", "avty": [{"t": "lab/air12", "val_tpl": "{{value_json.fan}}"}]},
    ),
    ("rtl_433/radio1/availability", "offline"),
]
ODD = [
    *(None, True, 0, -1, 2**63, -(2**64), 10**400, 1e308, -1e308, 5e-324, math.nan, math.inf),
    *(
        "",
        " ",
        "/",
        "~",
        "#",
        "\0",
        "\ud800",
        "é" * 200,
        "x" * 33,
        "x" * 600,
        "9" * 5000,
        "online",
        "{{ value }}",
    ),
    *([], {}, [[]], [{}], [None, 1], {"": {"": 1}}, json.loads("[" * 40 + "]" * 40)),
]


def with_odd_parts(value, chance):
    if chance.random() < 0.08:
        return chance.choice(ODD)
    if isinstance(value, list):
        return [with_odd_parts(item, chance) for item in value]
    if isinstance(value, dict):
        keys = [str(chance.choice(ODD)) if chance.random() < 0.03 else key for key in value]
        return {key: with_odd_parts(item, chance) for key, item in zip(keys, value.values(), strict=True)}
    return value


def odd_payload(payload, chance):
    if (
        isinstance(payload, str)
        and payload.startswith(("{", "["))
        and "nan" not in payload
        and payload[-1] in "]}"
    ):
        payload = json.loads(payload)
    if not isinstance(payload, str | bytes):
        document = with_odd_parts(payload, chance)
        as_cbor = (
            isinstance(payload, list) and "\\ud800" not in json.dumps(document) and chance.random() < 0.5
        )
        return cbor2.dumps(document) if as_cbor else json.dumps(document).encode()
    data = bytearray(payload.encode() if isinstance(payload, str) else payload)
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(data) + 1)
        data[at : at + 1] = chance.choice([chance.randbytes(1), json.dumps(chance.choice(ODD)).encode()])
    return bytes(data)


def odd_topic(topic, chance):
    levels = topic.split("/")
    at = chance.randrange(len(levels))
    levels[at : at + 1] = chance.choice([[], [""], ["5"], ["x" * 600], ["a", "b"]])
    return "/".join(levels) or "/"


def check_storable(results, database):
    for result in results:
        if isinstance(result, Sample | Availability):
            assert 0 < len(result.sensor_id) <= MAX_NAME_CHARACTERS
        for reading in result.readings if isinstance(result, Sample) else ():
            assert reading.sensor_id == result.sensor_id and 0 < len(reading.metric) <= MAX_NAME_CHARACTERS
            assert reading.unit is None or 0 < len(reading.unit) <= MAX_UNIT_CHARACTERS
            if isinstance(reading.value, str):
                assert len(reading.value.encode()) <= MAX_TEXT_BYTES and reading.unit is None
            else:
                assert type(reading.value) in (int, float) and math.isfinite(reading.value)
            value = reading.value
            if type(value) is int and 2**63 <= value < 2**64:  # the store keeps its digits
                value = str(value)
            row = (reading.sensor_id, reading.metric, value, reading.unit)
            assert database.execute("SELECT ?, ?, ?, ?", row).fetchone() == row


def test_odd_messages_are_storable_or_unreadable():
    chance, hubs = random.Random(1), [Hub(), Hub(map=MAPS)]
    read = unreadable = 0
    with closing(sqlite3.connect(":memory:")) as database:
        for _ in range(ROUNDS):
            topic, payload = chance.choice(MESSAGES)
            luck = chance.random()
            topic = (
                odd_topic(topic, chance)
                if luck < 0.2
                else chance.choice(MESSAGES)[0]
                if luck < 0.3
                else topic
            )
            try:
                results = chance.choice(hubs).send(topic, odd_payload(payload, chance))
            except Unreadable:
                unreadable += 1
            else:
                check_storable(results, database)
                read += bool(results)
    assert read > ROUNDS / 4 and unreadable > ROUNDS / 20  # so the messages did reach the decoders


def shared_values():
    """A billion items in a few hundred bytes."""
    value = [1]
    for _ in range(30):
        value = [value, value]
    return cbor2.dumps([{0: "a", 2: value}], value_sharing=True)


BOMBS = {
    "deep JSON": ("a", b"[" * 100_000),
    "deep JSON object": ("a", b'{"a":' * 5000 + b"1" + b"}" * 5000),
    "wide JSON": ("v2/t", b"[" + b"{}," * 1_000_000 + b"{}]"),
    "wide device list": ("zigbee2mqtt/bridge/devices", b"[" + b"{}," * 100_000 + b"{}]"),
    "deep CBOR": ("a", b"\x81" * 100_000),
    "wide CBOR": ("a", b"\x9f" + b"\xa0" * 1_000_000 + b"\xff"),
    "CBOR that claims to be long": ("a", b"\x9b" + b"\xff" * 8),
    "CBOR with shared values": ("a", shared_values()),
    "CBOR with a pattern": ("a", cbor2.dumps([{0: "a", 2: cbor2.CBORTag(35, "(a*)*b")}])),
    "many lines": ("a", b"m v=1\n" * 100_000),
    "a long name for many fields": ("a", b"m" * 1_000_000 + b" " + b"v=1," * 40_000 + b"v=1"),
    "many Sparkplug metrics": ("spBv1.0/g/NDATA/n", protobuf((2, b"")) * 100_000),
    "a long topic": ("x" * 65_000, b"1"),
}


@pytest.mark.parametrize(("topic", "payload"), BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_unreadable(topic, payload):
    with pytest.raises(Unreadable):
        Hub().send(topic, payload)


def test_extreme_sparkplug_floats_are_kept_or_left_out():
    values = [3.4028234663852886e38, math.inf, math.nan]
    readings = Hub().readings(
        "spBv1.0/g/NDATA/n", sparkplug(*({NAME: "a", FLOAT: value} for value in values))
    )
    assert [value for _, _, value in readings] == [pytest.approx(values[0])]
