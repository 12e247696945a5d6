"""The part of Sparkplug B's protobuf schema that carries readings. Other fields are skipped unread."""

import struct
from functools import cache
from typing import Any

from msgspec import Struct

from gateway.hub.decoders.results import TooLarge, Unreadable
from gateway.hub.decoders.values import MAX_VALUES

# Each field's number and type. Metrics arrive as bytes, so that they can be counted before they are built.
_SCHEMA = {
    "Payload": {"timestamp": (1, "uint64"), "metrics": (2, "repeated bytes")},
    "Metric": {
        "name": (1, "bytes"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "bytes"),
        "bytes": (16, "bytes"),  # also arrays
        "dataset": (17, "bytes"),
        "template": (18, "bytes"),
    },
    "PropertySet": {"keys": (1, "repeated bytes"), "values": (2, "repeated PropertyValue")},
    "PropertyValue": {"string_value": (8, "bytes")},
}


class Metric(Struct):
    name: str
    alias: int | None
    time: int | None
    datatype: int  # 0 if the message leaves it to the birth
    value: int | float | str | None  # a signed integer is still unsigned here
    unit: str | None
    is_compound: bool


def parse_metrics(payload: bytes) -> list[Metric]:
    from google.protobuf.message import DecodeError

    classes = _message_classes()
    try:
        message = classes["Payload"].FromString(payload)
        if len(message.metrics) > MAX_VALUES:
            raise TooLarge(f"the message holds more than {MAX_VALUES} metrics")
        return [_metric(classes["Metric"].FromString(raw), message.timestamp) for raw in message.metrics]
    except (DecodeError, UnicodeDecodeError):
        raise Unreadable("the payload is not Sparkplug B protobuf") from None


def _metric(message: Any, payload_time: int) -> Metric:
    properties = zip(message.properties.keys, message.properties.values, strict=False)
    value = None if message.is_null else _value(message)
    return Metric(
        name=message.name.decode(),
        alias=message.alias if message.HasField("alias") else None,
        time=message.timestamp or payload_time or None,
        datatype=message.datatype,
        value=value,
        unit=next((unit.string_value.decode() for key, unit in properties if key == b"engUnit"), None),
        is_compound=value is None and any(map(message.HasField, ("bytes", "dataset", "template"))),
    )


def _value(message: Any) -> Any:
    for field, value in message.ListFields():
        if field.name == "float_value":
            return _as_written(value)
        if field.name.endswith("_value"):
            return value.decode() if isinstance(value, bytes) else value
    return None


def _as_written(number: float) -> float:
    """The shortest decimal that is the same 32-bit float: 21.3, and not 21.299999237060547."""
    exact = struct.pack("f", number)
    for digits in (6, 7, 8):
        if struct.pack("f", shorter := float(f"{number:.{digits}g}")) == exact:
            return shorter
    return number


@cache
def _message_classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declaration) in fields.items():
            repeated, _, kind = declaration.rpartition(" ")
            field = message.field.add(name=name, number=number)
            field.label = kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()  # our own, in case a user's agent loads the real schema
    pool.AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _SCHEMA}
