import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.mqtt.codec import encode
from gateway.mqtt.codec.decode import Decoder
from gateway.mqtt.codec.packets import Message
from gateway.mqtt.codec.properties import Property
from gateway.mqtt.codec.reasons import MqttError
from gateway.testing import packets
from tests.mqtt.fuzz_broker import SAMPLES, fuzz

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
properties = st.fixed_dictionaries(
    {},
    optional={
        Property.PAYLOAD_FORMAT: st.integers(0, 1),
        Property.MESSAGE_EXPIRY: st.integers(0, 2**32 - 1),
        Property.CONTENT_TYPE: texts,
        Property.CORRELATION_DATA: st.binary(max_size=200),
        Property.SUBSCRIPTION_ID: st.lists(st.integers(1, 2**28 - 1), min_size=1, max_size=3),
        Property.TOPIC_ALIAS: st.integers(1, 65535),
        Property.USER_PROPERTY: st.lists(st.tuples(texts, texts), min_size=1, max_size=3),
    },
)
# Sizes on both sides of each step in the length's own length.
payloads = st.binary(max_size=30) | st.sampled_from([120, 127, 128, 16_380, 16_384, 2_097_152]).map(bytes)


@st.composite
def publishes(draw, version):
    qos = draw(st.integers(0, 2))
    packet_id = draw(st.integers(1, 65535)) if qos else 0
    return Message(
        draw(texts),
        draw(payloads),
        qos,
        draw(st.booleans()),
        packet_id,
        draw(properties) if version == 5 else {},
    )


def connected_decoder(version):
    decoder = Decoder(4 * 2**20)
    decoder.feed(packets.connect(version))
    return decoder


@pytest.mark.parametrize("level", [3, 4, 5])
@given(data=st.data())
def test_publishes_survive_encoding_and_any_splitting(level, data):
    sent = data.draw(st.lists(publishes(level), max_size=4))
    stream = b"".join(
        encode.publish(
            level, p.topic, p.payload, p.properties, qos=p.qos, retain=p.retain, packet_id=p.packet_id
        )
        for p in sent
    )
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=8)))
    decoder = connected_decoder(level)
    pieces = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, len(stream)], strict=True)]
    assert [packet for piece in pieces for packet in decoder.feed(piece)] == sent


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x30\x80\x80\x80\x80\x01", "longer than four bytes"),
        (b"\x36\x05\x00\x01a\x00\x01", "QoS 3"),
        (b"\x32\x05\x00\x01a\x00\x00", "identifier is 0"),
        (b"\x38\x03\x00\x01a", "marked as a duplicate"),
        (b"\x30\x02\x00\x05", "middle of a field"),
        (b"\x30\x03\x00\x01\x00", "null character"),
        (b"\x30\x05\x00\x03\xed\xa0\x80", "not valid UTF-8"),
        (b"\x60\x02\x00\x01", "reserved flags"),
        (b"\x40\x03\x00\x01\x00", "left over"),
        (b"\x82\x02\x00\x01", "no topic filter"),
        (b"\x82\x06\x00\x01\x00\x01a\x04", "reserved subscription options"),
        (b"\x82\x06\x00\x01\x00\x01a\x03", "out of range"),
        (b"\xc0\x01\x00", "left over"),
        (b"\x20\x02\x00\x00", "only a server"),
        (b"\x00\x00", "not expected"),
    ],
)
def test_malformed_packets_name_their_fault(data, cause):
    (error,) = connected_decoder(4).feed(data)
    assert isinstance(error, MqttError) and cause in str(error)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"G", "not an MQTT CONNECT"),
        (b"\x10\xff\xff\x7f", "over the limit"),
        (packets.connect(4).replace(b"MQTT", b"HTTP"), "protocol name"),
        (packets.connect(4).replace(b"\x04\x02", b"\x04\x03"), "reserved CONNECT flag"),
        (packets.connect(4).replace(b"\x04\x02", b"\x04\x22"), "will flags"),
        (packets.connect(4).replace(b"\x04\x02", b"\x04\x42"), "needs a user name"),
        (packets.connect(5, receive_maximum=0), "cannot be 0"),
        (
            packets.connect(5, receive_maximum=1, topic_alias_maximum=1).replace(b"\x22", b"\x21"),
            "appears twice",
        ),
    ],
)
def test_bad_first_packets_name_their_fault(data, cause):
    (error,) = Decoder(4 * 2**20).feed(data)
    assert isinstance(error, MqttError) and cause in str(error)


def test_mutated_conversations_break_nothing():
    chance = random.Random(4)
    for _ in range(2000):
        data = bytearray(chance.choice(SAMPLES))
        for _ in range(chance.randint(0, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 1])] = chance.randbytes(chance.choice([0, 1, 1, 1]))
        fuzz(bytes(data))
