"""Our codec against the `mqtt5` package, an independent one."""

import mqtt5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.mqtt.codec import encode
from gateway.mqtt.codec.decode import Decoder
from gateway.mqtt.codec.packets import (
    Ack,
    Disconnect,
    Message,
    PacketType,
    Ping,
    Subscribe,
    Subscription,
    Unsubscribe,
)
from gateway.mqtt.codec.properties import Property
from gateway.mqtt.codec.reasons import Reason

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0+#"), min_size=1, max_size=20)
packet_ids = st.integers(1, 65535)
THEIR_NAMES = {
    Property.PAYLOAD_FORMAT: "payload_format_indicator",
    Property.MESSAGE_EXPIRY: "message_expiry_interval",
    Property.CONTENT_TYPE: "content_type",
    Property.RESPONSE_TOPIC: "response_topic",
    Property.CORRELATION_DATA: "correlation_data",
    Property.USER_PROPERTY: "user_properties",
    Property.TOPIC_ALIAS: "topic_alias",
    Property.SUBSCRIPTION_ID: "subscription_ids",
    Property.WILL_DELAY: "will_delay_interval",
    Property.SESSION_EXPIRY: "session_expiry_interval",
    Property.RECEIVE_MAXIMUM: "receive_max",
    Property.TOPIC_ALIAS_MAXIMUM: "topic_alias_max",
    Property.MAXIMUM_PACKET_SIZE: "max_packet_size",
    Property.ASSIGNED_CLIENT_ID: "assigned_client_id",
}
# No value here is a default, which the package would leave out.
OF_A_MESSAGE = {
    Property.PAYLOAD_FORMAT: st.just(1),
    Property.MESSAGE_EXPIRY: st.integers(1, 2**32 - 1),
    Property.CONTENT_TYPE: texts,
    Property.RESPONSE_TOPIC: texts,
    Property.CORRELATION_DATA: st.binary(min_size=1, max_size=200),
    Property.USER_PROPERTY: st.lists(st.tuples(texts, texts), min_size=1, max_size=3),
}
OF_A_PUBLISH = OF_A_MESSAGE | {
    Property.TOPIC_ALIAS: packet_ids,
    Property.SUBSCRIPTION_ID: st.lists(st.integers(1, 2**28 - 1), min_size=1, max_size=3),
}
OF_A_CONNECTION = {
    Property.SESSION_EXPIRY: st.integers(1, 2**32 - 1),
    Property.RECEIVE_MAXIMUM: st.integers(1, 65534),
    Property.TOPIC_ALIAS_MAXIMUM: packet_ids,
    Property.MAXIMUM_PACKET_SIZE: st.integers(1, 2**32 - 1),
}


def some_of(properties):
    return st.fixed_dictionaries({}, optional=properties)


def theirs(properties):
    return {THEIR_NAMES[name]: value for name, value in properties.items()}


def we_read(packet):
    return list(Decoder(2**20).feed(mqtt5.ConnectPacket("c").write() + packet.write()))[1]


def they_read(data):
    packet, length = mqtt5.read(memoryview(data))
    assert length == len(data)
    return packet


@given(texts, texts.map(str.encode), st.integers(0, 2), st.booleans(), packet_ids, some_of(OF_A_PUBLISH))
def test_publish_both_ways(topic, payload, qos, retain, packet_id, properties):
    packet_id = packet_id if qos else 0
    their = mqtt5.PublishPacket(
        topic, payload, qos=mqtt5.QoS(qos), retain=retain, packet_id=packet_id or None, **theirs(properties)
    )
    assert we_read(their) == Message(topic, payload, qos, retain, packet_id, properties)
    assert (
        they_read(encode.publish(5, topic, payload, properties, qos=qos, retain=retain, packet_id=packet_id))
        == their
    )


@given(
    texts,
    st.booleans(),
    packet_ids,
    some_of(OF_A_CONNECTION),
    some_of(OF_A_MESSAGE | {Property.WILL_DELAY: packet_ids}),
)
def test_connect(name, clean, keep_alive, properties, will_properties):
    will = mqtt5.Will(name, payload=b"gone", qos=mqtt5.QoS(2), retain=True, **theirs(will_properties))
    their = mqtt5.ConnectPacket(
        name, password=b"\xff", clean_start=clean, keep_alive=keep_alive, will=will, **theirs(properties)
    )
    (ours,) = Decoder(2**20).feed(their.write())
    assert (ours.client_id, ours.password, ours.clean_start, ours.keep_alive) == (
        name,
        b"\xff",
        clean,
        keep_alive,
    )
    assert ours.properties == properties
    assert ours.will == Message(name, b"gone", 2, True, 0, will_properties)


@given(st.booleans(), some_of(OF_A_CONNECTION | {Property.ASSIGNED_CLIENT_ID: texts}))
def test_connack(present, properties):
    ours = encode.connack(5, Reason.SUCCESS, properties, session_present=present)
    assert they_read(ours) == mqtt5.ConnAckPacket(session_present=present, **theirs(properties))


@given(
    packet_ids,
    texts,
    st.integers(0, 2),
    st.booleans(),
    st.booleans(),
    st.integers(0, 2),
    st.none() | packet_ids,
)
def test_subscribe_and_unsubscribe(packet_id, name, qos, no_local, as_published, handling, identifier):
    their = mqtt5.TopicFilter(
        name,
        max_qos=mqtt5.QoS(qos),
        no_local=no_local,
        retain_as_published=as_published,
        retain_handling=mqtt5.RetainHandling(handling),
    )
    ours = Subscription(name, qos, no_local, as_published, handling, identifier)
    assert we_read(mqtt5.SubscribePacket(packet_id, [their] * 2, subscription_id=identifier)) == Subscribe(
        packet_id, [ours] * 2
    )
    assert we_read(mqtt5.UnsubscribePacket(packet_id, [name] * 2)) == Unsubscribe(packet_id, [name] * 2)


@pytest.mark.parametrize(
    ("kind", "their_class", "their_reasons", "reason"),
    [
        (PacketType.PUBACK, mqtt5.PubAckPacket, mqtt5.PubAckReasonCode, Reason.QUOTA_EXCEEDED),
        (PacketType.PUBREC, mqtt5.PubRecPacket, mqtt5.PubRecReasonCode, Reason.NOT_AUTHORIZED),
        (PacketType.PUBREL, mqtt5.PubRelPacket, mqtt5.PubRelReasonCode, Reason.PACKET_IDENTIFIER_NOT_FOUND),
        (
            PacketType.PUBCOMP,
            mqtt5.PubCompPacket,
            mqtt5.PubCompReasonCode,
            Reason.PACKET_IDENTIFIER_NOT_FOUND,
        ),
    ],
)
def test_acknowledgements_both_ways(kind, their_class, their_reasons, reason):
    failed = their_class(258, reason_code=their_reasons(reason), reason_str="why")
    assert they_read(getattr(encode, kind.name.lower())(258)) == their_class(258)
    assert they_read(encode.failed_ack(kind, 258, reason, encode.reason_string("why"))) == failed
    assert [we_read(their_class(258)), we_read(failed)] == [Ack(kind, 258), Ack(kind, 258, reason)]


def test_the_small_packets():
    assert we_read(mqtt5.PingReqPacket()) == Ping()
    assert we_read(mqtt5.DisconnectPacket(session_expiry_interval=5)) == Disconnect(
        0, {Property.SESSION_EXPIRY: 5}
    )
    assert they_read(encode.PINGRESP) == mqtt5.PingRespPacket()
    assert they_read(encode.suback(5, 7, [2, 0x87])).reason_codes == [2, 0x87]
    assert they_read(encode.unsuback(5, 7, [0, 0x11])).reason_codes == [0, 0x11]
    assert they_read(encode.disconnect(Reason.SESSION_TAKEN_OVER)).reason_code == 0x8E
