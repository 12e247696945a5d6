"""The packets that a server sends, as bytes."""

from collections.abc import Sequence
from functools import lru_cache, partial
from struct import Struct, pack

from gateway.mqtt.codec import fields
from gateway.mqtt.codec.packets import ACK_TYPES, V5, PacketType
from gateway.mqtt.codec.properties import NO_PROPERTIES, Properties, Property, write_properties
from gateway.mqtt.codec.reasons import FIRST_FAILURE, Reason

PINGRESP = bytes([PacketType.PINGRESP << 4, 0])
MAX_REASON_CHARACTERS = 500
# Small packets share a WebSocket message up to this size, which a microcontroller can still buffer.
_GROUP_BYTES = 1024
PUBACKS_PER_GROUP = _GROUP_BYTES // 4

_PUBLISH = PacketType.PUBLISH << 4
_ACK_HEADERS = {kind: first for first, kind in ACK_TYPES.items()}
_PUBACK_START = _ACK_HEADERS[PacketType.PUBACK] << 8 | 2
# The return codes of CONNACK before MQTT 5.
_OLD_CONNACK_CODES = {
    Reason.SUCCESS: 0,
    Reason.UNSUPPORTED_PROTOCOL_VERSION: 1,
    Reason.CLIENT_IDENTIFIER_NOT_VALID: 2,
    Reason.SERVER_UNAVAILABLE: 3,
    Reason.QUOTA_EXCEEDED: 3,
    Reason.BAD_USER_NAME_OR_PASSWORD: 4,
    Reason.NOT_AUTHORIZED: 5,
}


def _packet(first: int, head: bytes, rest: bytes) -> bytes:
    return b"".join((first.to_bytes(), fields.varint(len(head) + len(rest)), head, rest))


def _properties(version: int, properties: Properties) -> bytes:
    return write_properties(properties) if version == V5 else b""


def reason_string(text: str) -> Properties:
    printable = "".join(c if c.isprintable() else "?" for c in text[:MAX_REASON_CHARACTERS])
    return {Property.REASON_STRING: printable}


def connack(
    version: int, reason: Reason, properties: Properties = NO_PROPERTIES, *, session_present: bool = False
) -> bytes:
    """Empty where the version has no code for the reason: the connection is then just closed."""
    code = reason if version == V5 else _OLD_CONNACK_CODES.get(reason)
    if code is None:
        return b""
    return _packet(PacketType.CONNACK << 4, bytes([session_present, code]), _properties(version, properties))


def publish(
    version: int,
    topic: str,
    payload: bytes,
    properties: Properties = NO_PROPERTIES,
    qos: int = 0,
    retain: bool = False,
    packet_id: int = 0,
    dup: bool = False,
) -> bytes:
    middle = packet_id.to_bytes(2) if qos else b""
    if version == V5:
        middle += write_properties(properties)
    return _publish_start(topic, len(middle) + len(payload), qos, retain, dup) + middle + payload


@lru_cache(16)  # it is the same for each subscriber to a message
def _publish_start(topic: str, bytes_after: int, qos: int, retain: bool, dup: bool) -> bytes:
    name = fields.text(topic)
    return (
        (_PUBLISH | dup << 3 | qos << 1 | retain).to_bytes() + fields.varint(len(name) + bytes_after) + name
    )


# Each makes a successful acknowledgement from a packet id. They are the same in every version.
puback, pubrec, pubrel, pubcomp = (partial(Struct("!BBH").pack, first, 2) for first in ACK_TYPES)


def pubacks(packet_ids: list[int]) -> bytes:
    if len(packet_ids) == 1:
        return puback(packet_ids[0])
    halves = [_PUBACK_START, 0] * len(packet_ids)
    halves[1::2] = packet_ids
    return pack(f"!{len(halves)}H", *halves)


def failed_ack(
    kind: PacketType, packet_id: int, reason: Reason, properties: Properties = NO_PROPERTIES
) -> bytes:
    """MQTT 5 only."""
    header = _ACK_HEADERS[kind]
    return _packet(header, fields.two_bytes(packet_id), fields.byte(reason) + write_properties(properties))


def second_step(version: int, kind: PacketType, packet_id: int, is_known: bool) -> bytes:
    """PUBREL or PUBCOMP. Only MQTT 5 can say that the packet id meant nothing to us."""
    if is_known or version != V5:
        return pubrel(packet_id) if kind == PacketType.PUBREL else pubcomp(packet_id)
    return failed_ack(kind, packet_id, Reason.PACKET_IDENTIFIER_NOT_FOUND)


def suback(
    version: int, packet_id: int, codes: Sequence[int], properties: Properties = NO_PROPERTIES
) -> bytes:
    if version != V5:
        codes = [min(code, FIRST_FAILURE) for code in codes]
    ending = _properties(version, properties) + bytes(codes)
    return _packet(PacketType.SUBACK << 4, fields.two_bytes(packet_id), ending)


def unsuback(version: int, packet_id: int, codes: Sequence[int]) -> bytes:
    ending = write_properties(NO_PROPERTIES) + bytes(codes) if version == V5 else b""
    return _packet(PacketType.UNSUBACK << 4, fields.two_bytes(packet_id), ending)


def disconnect(reason: Reason, properties: Properties = NO_PROPERTIES) -> bytes:
    """MQTT 5 only."""
    return _packet(PacketType.DISCONNECT << 4, fields.byte(reason), write_properties(properties))


def grouped(packets: list[bytes]) -> list[bytes]:
    """Whole packets only: some clients cannot join one that is split over two WebSocket messages."""
    if len(packets) < 2:
        return packets
    count = max(_GROUP_BYTES // max(map(len, packets)), 1)
    return [b"".join(packets[start : start + count]) for start in range(0, len(packets), count)]
