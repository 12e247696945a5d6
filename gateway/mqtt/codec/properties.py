"""MQTT 5 properties (section 2.2.2): their names, types, and where a client may send them."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from gateway.mqtt.codec import fields
from gateway.mqtt.codec.fields import Reader
from gateway.mqtt.codec.reasons import malformed, protocol_error


class Property(IntEnum):
    PAYLOAD_FORMAT = 0x01
    MESSAGE_EXPIRY = 0x02
    CONTENT_TYPE = 0x03
    RESPONSE_TOPIC = 0x08
    CORRELATION_DATA = 0x09
    SUBSCRIPTION_ID = 0x0B
    SESSION_EXPIRY = 0x11
    ASSIGNED_CLIENT_ID = 0x12
    SERVER_KEEP_ALIVE = 0x13
    AUTHENTICATION_METHOD = 0x15
    AUTHENTICATION_DATA = 0x16
    REQUEST_PROBLEM_INFORMATION = 0x17
    WILL_DELAY = 0x18
    REQUEST_RESPONSE_INFORMATION = 0x19
    SERVER_REFERENCE = 0x1C
    REASON_STRING = 0x1F
    RECEIVE_MAXIMUM = 0x21
    TOPIC_ALIAS_MAXIMUM = 0x22
    TOPIC_ALIAS = 0x23
    USER_PROPERTY = 0x26
    MAXIMUM_PACKET_SIZE = 0x27


# The value of a repeatable property is a sequence.
Properties = Mapping[Property, Any]
NO_PROPERTIES: Properties = MappingProxyType({})
MAX_REPEATS = 1_000


class _Type(NamedTuple):
    read: Callable[[Reader], Any]
    write: Callable[[Any], bytes]
    valid: range | None = None
    repeatable: bool = False


_FLAG = _Type(Reader.byte, fields.byte, range(2))
_TWO_BYTES = _Type(Reader.two_bytes, fields.two_bytes)
_FOUR_BYTES = _Type(Reader.four_bytes, fields.four_bytes)
_TEXT = _Type(Reader.text, fields.text)
_BINARY = _Type(Reader.binary, fields.binary)

_TYPES = {
    Property.PAYLOAD_FORMAT: _FLAG,
    Property.MESSAGE_EXPIRY: _FOUR_BYTES,
    Property.CONTENT_TYPE: _TEXT,
    Property.RESPONSE_TOPIC: _TEXT,
    Property.CORRELATION_DATA: _BINARY,
    Property.SUBSCRIPTION_ID: _Type(Reader.varint, fields.varint, range(1, 2**28), repeatable=True),
    Property.SESSION_EXPIRY: _FOUR_BYTES,
    Property.ASSIGNED_CLIENT_ID: _TEXT,
    Property.SERVER_KEEP_ALIVE: _TWO_BYTES,
    Property.AUTHENTICATION_METHOD: _TEXT,
    Property.AUTHENTICATION_DATA: _BINARY,
    Property.REQUEST_PROBLEM_INFORMATION: _FLAG,
    Property.WILL_DELAY: _FOUR_BYTES,
    Property.REQUEST_RESPONSE_INFORMATION: _FLAG,
    Property.SERVER_REFERENCE: _TEXT,
    Property.REASON_STRING: _TEXT,
    Property.RECEIVE_MAXIMUM: _TWO_BYTES._replace(valid=range(1, 2**16)),
    Property.TOPIC_ALIAS_MAXIMUM: _TWO_BYTES,
    Property.TOPIC_ALIAS: _TWO_BYTES,
    Property.USER_PROPERTY: _Type(Reader.text_pair, fields.text_pair, repeatable=True),
    Property.MAXIMUM_PACKET_SIZE: _FOUR_BYTES._replace(valid=range(1, 2**32)),
}

# What travels unaltered with a message from its publisher to every subscriber.
FORWARDED = frozenset(
    {
        Property.PAYLOAD_FORMAT,
        Property.CONTENT_TYPE,
        Property.RESPONSE_TOPIC,
        Property.CORRELATION_DATA,
        Property.USER_PROPERTY,
    }
)
IN_PUBLISH = FORWARDED | {Property.MESSAGE_EXPIRY, Property.TOPIC_ALIAS, Property.SUBSCRIPTION_ID}
IN_WILL = FORWARDED | {Property.MESSAGE_EXPIRY, Property.WILL_DELAY}
IN_ACK = frozenset({Property.REASON_STRING, Property.USER_PROPERTY})
IN_SUBSCRIBE = frozenset({Property.SUBSCRIPTION_ID, Property.USER_PROPERTY})
IN_UNSUBSCRIBE = frozenset({Property.USER_PROPERTY})
IN_DISCONNECT = IN_ACK | {Property.SESSION_EXPIRY, Property.SERVER_REFERENCE}
IN_CONNECT = frozenset(
    {
        Property.SESSION_EXPIRY,
        Property.AUTHENTICATION_METHOD,
        Property.AUTHENTICATION_DATA,
        Property.REQUEST_PROBLEM_INFORMATION,
        Property.REQUEST_RESPONSE_INFORMATION,
        Property.RECEIVE_MAXIMUM,
        Property.TOPIC_ALIAS_MAXIMUM,
        Property.USER_PROPERTY,
        Property.MAXIMUM_PACKET_SIZE,
    }
)


def read_properties(packet: Reader, allowed: frozenset[Property]) -> Properties:
    length = packet.varint()
    if not length:
        return NO_PROPERTIES
    reader = Reader(packet.take(length))
    properties: dict[Property, Any] = {}
    while not reader.at_end:
        identifier = reader.varint()
        if identifier not in allowed:
            raise malformed(f"property 0x{identifier:02x} does not belong in this packet")
        name = Property(identifier)
        kind = _TYPES[name]
        value = kind.read(reader)
        if kind.valid is not None and value not in kind.valid:
            raise protocol_error(f"{name.name} cannot be {value}")
        if kind.repeatable:
            properties.setdefault(name, []).append(value)
            if len(properties[name]) > MAX_REPEATS:
                raise protocol_error(f"{name.name} appears more than {MAX_REPEATS} times")
        elif name in properties:
            raise protocol_error(f"{name.name} appears twice")
        else:
            properties[name] = value
    return properties


def read_stored_properties(data: bytes) -> Properties:
    """What `write_properties` made of the properties of a message or will."""
    return read_properties(Reader(data), IN_WILL)


def write_properties(properties: Properties) -> bytes:
    if not properties:
        return b"\0"
    encoded = bytearray()
    for name, value in properties.items():
        kind = _TYPES[name]
        for item in value if kind.repeatable else (value,):
            encoded.append(name)
            encoded += kind.write(item)
    return fields.varint(len(encoded)) + encoded
