"""The client side of the MQTT wire format. It shares no code with the gateway, so each checks the other."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP = range(2, 8)
SUBACK, UNSUBACK, PINGRESP, DISCONNECT = 9, 11, 13, 14
PINGREQ = b"\xc0\x00"

PROPERTIES = {
    "payload_format": (0x01, "B"),
    "message_expiry": (0x02, "I"),
    "content_type": (0x03, "text"),
    "response_topic": (0x08, "text"),
    "correlation_data": (0x09, "binary"),
    "subscription_ids": (0x0B, "varint"),
    "session_expiry": (0x11, "I"),
    "assigned_client_id": (0x12, "text"),
    "server_keep_alive": (0x13, "H"),
    "authentication_method": (0x15, "text"),
    "request_problem_information": (0x17, "B"),
    "will_delay": (0x18, "I"),
    "reason_string": (0x1F, "text"),
    "receive_maximum": (0x21, "H"),
    "topic_alias_maximum": (0x22, "H"),
    "topic_alias": (0x23, "H"),
    "user_properties": (0x26, "pair"),
    "maximum_packet_size": (0x27, "I"),
}
_BY_IDENTIFIER = {identifier: (name, kind) for name, (identifier, kind) in PROPERTIES.items()}
_LISTS = ("subscription_ids", "user_properties")


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def string(value: str | bytes) -> bytes:
    data = value.encode() if isinstance(value, str) else value
    return struct.pack("!H", len(data)) + data


def framed(first_byte: int, body: bytes = b"") -> bytes:
    return bytes([first_byte]) + varint(len(body)) + body


def _write(kind: str, value: Any) -> bytes:
    writers: dict[str, Callable[[Any], bytes]] = {
        "text": string,
        "binary": string,
        "varint": varint,
        "pair": lambda p: string(p[0]) + string(p[1]),
    }
    return writers[kind](value) if kind in writers else struct.pack(f"!{kind}", value)


def _properties(version: int, properties: dict[str, Any]) -> bytes:
    if version != 5:
        return b""
    body = b"".join(
        bytes([PROPERTIES[name][0]]) + _write(PROPERTIES[name][1], item)
        for name, value in properties.items()
        for item in (value if name in _LISTS else [value])
    )
    return varint(len(body)) + body


def connect(
    version: int,
    client_id: str = "",
    *,
    clean: bool = True,
    keep_alive: int = 0,
    username: str = "user",
    password: str | bytes | None = None,
    will: dict[str, Any] | None = None,
    **properties: Any,
) -> bytes:
    """`will` holds `topic`, `payload`, and perhaps `qos`, `retain` and properties."""
    flags, payload = clean << 1, string(client_id)
    if will:
        will = dict(will)
        flags |= 4 | will.pop("qos", 0) << 3 | will.pop("retain", False) << 5
        message = string(will.pop("topic")) + string(will.pop("payload"))
        payload += _properties(version, will) + message
    if password is not None:
        flags |= 0xC0
        payload += string(username) + string(password)
    head = string("MQIsdp" if version == 3 else "MQTT") + struct.pack("!BBH", version, flags, keep_alive)
    return framed(0x10, head + _properties(version, properties) + payload)


def publish(
    version: int,
    topic: str | bytes,
    payload: str | bytes = b"",
    *,
    qos: int = 0,
    retain: bool = False,
    packet_id: int = 1,
    dup: bool = False,
    **properties: Any,
) -> bytes:
    payload = payload.encode() if isinstance(payload, str) else payload
    body = string(topic) + (struct.pack("!H", packet_id) if qos else b"") + _properties(version, properties)
    return framed(0x30 | dup << 3 | qos << 1 | retain, body + payload)


def ack(kind: int, packet_id: int, reason: int | None = None) -> bytes:
    body = struct.pack("!H", packet_id) + (b"" if reason is None else bytes([reason]))
    return framed(kind << 4 | (2 if kind == PUBREL else 0), body)


def subscribe(
    version: int,
    *filters: str,
    qos: int = 0,
    no_local: bool = False,
    as_published: bool = False,
    handling: int = 0,
    **properties: Any,
) -> bytes:
    options = bytes([qos | no_local << 2 | as_published << 3 | handling << 4])
    return framed(
        0x82, b"\0\1" + _properties(version, properties) + b"".join(string(f) + options for f in filters)
    )


def unsubscribe(version: int, *filters: str) -> bytes:
    return framed(0xA2, b"\0\1" + _properties(version, {}) + b"".join(map(string, filters)))


def disconnect(reason: int | None = None, **properties: Any) -> bytes:
    return framed(0xE0, b"" if reason is None else bytes([reason]) + _properties(5, properties))


@dataclass
class Packet:
    """Any packet from the server."""

    kind: int
    packet_id: int = 0
    reason: int = 0
    session_present: bool = False
    topic: str = ""
    payload: bytes = b""
    qos: int = 0
    retain: bool = False
    dup: bool = False
    codes: list[int] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)


class _Cursor:
    def __init__(self, data: bytes | bytearray) -> None:
        self.data, self.at = data, 0

    def take(self, count: int) -> bytes:
        self.at += count
        if self.at > len(self.data):
            raise IndexError("cut short")
        return bytes(self.data[self.at - count : self.at])

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.at)

    def read(self, kind: str) -> Any:
        if kind == "varint":
            (byte,) = self.take(1)
            return byte if byte < 128 else byte - 128 + 128 * self.read("varint")
        if kind == "binary":
            return self.take(self.read("H"))
        if kind == "text":
            return self.read("binary").decode()
        if kind == "pair":
            return self.read("text"), self.read("text")
        return struct.unpack(f"!{kind}", self.take(struct.calcsize(f"!{kind}")))[0]

    def properties(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        inner = _Cursor(self.take(self.read("varint")))
        while inner.at < len(inner.data):
            name, kind = _BY_IDENTIFIER[inner.read("B")]
            if name in _LISTS:
                found.setdefault(name, []).append(inner.read(kind))
            else:
                assert name not in found
                found[name] = inner.read(kind)
        return found


def take_packet(buffer: bytearray, version: int) -> Packet | None:
    """Remove and parse the first packet of a bytearray, or give None if it is not whole yet."""
    outer = _Cursor(buffer)
    try:
        first_byte = outer.read("B")
        body = _Cursor(outer.take(outer.read("varint")))
    except IndexError:
        return None
    del buffer[: outer.at]

    packet = Packet(first_byte >> 4)
    if packet.kind == PUBLISH:
        packet.dup, packet.retain = bool(first_byte & 8), bool(first_byte & 1)
        packet.qos = first_byte >> 1 & 3
        packet.topic = body.read("text")
    else:
        assert first_byte & 15 == (2 if packet.kind == PUBREL else 0)
    if packet.kind == CONNACK:
        packet.session_present = bool(body.read("B"))
    elif packet.qos or PUBACK <= packet.kind <= UNSUBACK:
        packet.packet_id = body.read("H")
    if packet.kind not in (PUBLISH, SUBACK, UNSUBACK) and body.at < len(body.data):
        packet.reason = body.read("B")
    if version == 5 and body.at < len(body.data):
        packet.properties = body.properties()
    if packet.kind == PUBLISH:
        packet.payload = body.rest()
    else:
        packet.codes = list(body.rest())
        assert packet.kind in (SUBACK, UNSUBACK) or not packet.codes
    return packet
