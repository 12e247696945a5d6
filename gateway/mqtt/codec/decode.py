"""A client's byte stream to packets."""

from collections.abc import Iterator

from gateway.mqtt.codec import properties as props
from gateway.mqtt.codec.fields import Reader, decode_text, varint
from gateway.mqtt.codec.packets import (
    ACK_TYPES,
    V5,
    V31,
    V311,
    Ack,
    Connect,
    Disconnect,
    Message,
    Packet,
    PacketType,
    Ping,
    RetainHandling,
    Subscribe,
    Subscription,
    Unsubscribe,
)
from gateway.mqtt.codec.properties import NO_PROPERTIES, Properties, Property, read_properties
from gateway.mqtt.codec.reasons import MqttError, Reason, malformed, protocol_error

# Room for every field at its full 64 KiB. The sender has not yet shown a token.
MAX_CONNECT_BYTES = 512 * 1024
MAX_FILTERS_PER_PACKET = 10_000

_PROTOCOL_NAMES = {V31: "MQIsdp", V311: "MQTT", V5: "MQTT"}
# Not in the standard: Mosquitto and others set it in the protocol level when they connect as a bridge.
_BRIDGE_BIT = 0x80
_DUP = 0b1000
_REQUIRED_FLAGS = {PacketType.PUBREL: 0b0010, PacketType.SUBSCRIBE: 0b0010, PacketType.UNSUBSCRIBE: 0b0010}
_PINGREQ = bytes((PacketType.PINGREQ << 4, 0))
_ANY_SIZE = 2**28 + 4
# By a packet's first byte: the QoS, retain flag and DUP flag of a PUBLISH, and else None.
_PUBLISH_FLAGS = [
    (first >> 1 & 3, bool(first & 1), bool(first & _DUP)) if first >> 4 == PacketType.PUBLISH else None
    for first in range(256)
]


class Decoder:
    """Cuts a stream into packets, however it was split or joined on the way."""

    __slots__ = ("_max_bytes", "_needed", "_partial", "_topic", "_topic_field", "version")

    def __init__(self, max_packet_bytes: int, version: int | None = None) -> None:
        self.version = version
        self._max_bytes = max_packet_bytes
        self._partial = bytearray()
        self._needed = 0
        # The last PUBLISH's topic, also as it was sent. The next is often the same.
        self._topic, self._topic_field = "", bytes(2)

    def feed(self, data: bytes) -> list[Packet]:
        """The packets that `data` completes. A bad one ends the list, as its MqttError, and the stream.

        PUBLISH is by far the most frequent, so it is read in place: a call would cost a fifth as much again.
        """
        packets: list[Packet] = []
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return packets
            data = bytes(self._partial)
            self._partial.clear()

        start, size, version = 0, len(data), self.version
        try:
            while start < size:
                body = start + 2
                if version and body <= size and (length := data[start + 1]) < 0x80:  # one byte
                    end = body + length
                else:
                    body, end = self._measure(data, start)
                if end > size:
                    self._partial += memoryview(data)[start:]
                    self._needed = end - start
                    break
                first, start = data[start], end
                if (flags := _PUBLISH_FLAGS[first]) is None:
                    packets.append(self._control(first, data[body:end]))
                    version = self.version
                    continue

                qos, retain, dup = flags
                if qos == 3:  # [MQTT-3.3.1-4]
                    raise malformed("QoS 3 does not exist")
                at = body + len(self._topic_field)
                if data[body:at] != self._topic_field:
                    at = body + 2 + (data[body] << 8 | data[body + 1] if body + 1 < end else 0)
                    if at <= end:
                        self._topic, self._topic_field = decode_text(data[body + 2 : at]), data[body:at]
                rest = at + 2 if qos else at
                if rest > end:
                    raise malformed("the packet ends in the middle of a field")
                if qos:
                    if not (packet_id := data[at] * 256 + data[at + 1]):  # [MQTT-2.2.1-3]
                        raise protocol_error("the packet identifier is 0")
                elif dup and version != V31:  # [MQTT-3.3.1-2]
                    raise protocol_error("a QoS 0 message is marked as a duplicate")
                else:
                    packet_id = 0
                if version != V5:
                    properties, payload = NO_PROPERTIES, data[rest:end]
                elif rest < end and not data[rest]:
                    properties, payload = NO_PROPERTIES, data[rest + 1 : end]
                else:
                    reader = Reader(data[rest:end])
                    properties, payload = read_properties(reader, props.IN_PUBLISH), reader.rest()
                packets.append(Message(self._topic, payload, qos, retain, packet_id, properties, dup))
        except MqttError as error:
            packets.append(error.with_traceback(None))
        return packets

    def is_ping(self, data: str | bytes) -> bool:
        """Whether the next input is a PINGREQ and nothing else."""
        return data == _PINGREQ and not self._partial

    def _measure(self, data: bytes, start: int) -> tuple[int, int]:
        """Where the body of the packet at `start` begins and ends, as far as `data` tells."""
        limit = self._max_bytes
        if self.version is None:
            if data[start] >> 4 != PacketType.CONNECT:  # [MQTT-3.1.0-1]
                raise protocol_error("the first packet is not an MQTT CONNECT")
            limit = min(limit, MAX_CONNECT_BYTES)

        length, position = 0, start + 1
        for shift in (0, 7, 14, 21):
            if position == len(data):
                return position, position + 1
            byte = data[position]
            position += 1
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        else:
            raise malformed("the packet's length is longer than four bytes")

        size = position - start + length
        if size > limit:
            raise MqttError(Reason.PACKET_TOO_LARGE, f"a packet of {size} bytes is over the limit of {limit}")
        return position, start + size

    def _control(self, header: int, body: bytes) -> Packet:
        if len(body) == 2 and header in ACK_TYPES and (packet_id := body[0] * 256 + body[1]):
            return Ack(ACK_TYPES[header], packet_id)  # with nothing more to read or check
        kind, flags = header >> 4, header & 0x0F
        if not PacketType.CONNECT <= kind <= PacketType.DISCONNECT:
            raise protocol_error(f"packet type {kind} is not expected")
        kind = PacketType(kind)
        if self.version == V31:
            flags &= ~_DUP  # 3.1 marks every packet that it sends again
        if flags != _REQUIRED_FLAGS.get(kind, 0):  # [MQTT-2.1.3-1]
            raise malformed(f"{kind.name} has reserved flags set wrongly")

        reader = Reader(body)
        packet: Packet
        match kind:
            case PacketType.PUBACK | PacketType.PUBREC | PacketType.PUBREL | PacketType.PUBCOMP:
                packet_id = _packet_id(reader)
                reason, _ = self._reason(reader, props.IN_ACK)
                packet = Ack(kind, packet_id, reason)
            case PacketType.PINGREQ:
                packet = Ping()
            case PacketType.CONNECT:
                packet = self._connect(reader)
            case PacketType.SUBSCRIBE:
                packet = self._subscribe(reader)
            case PacketType.UNSUBSCRIBE:
                packet = self._unsubscribe(reader)
            case PacketType.DISCONNECT:
                packet = Disconnect(*self._reason(reader, props.IN_DISCONNECT))
            case _:
                raise protocol_error(f"only a server may send {kind.name}")
        if not reader.at_end:
            raise malformed(f"{kind.name} has bytes left over")
        return packet

    def _properties(self, reader: Reader, allowed: frozenset[Property]) -> Properties:
        return read_properties(reader, allowed) if self.version == V5 else NO_PROPERTIES

    def _reason(self, reader: Reader, allowed: frozenset[Property]) -> tuple[int, Properties]:
        """The optional ending of an MQTT 5 acknowledgement or DISCONNECT."""
        if self.version != V5 or reader.at_end:
            return Reason.SUCCESS, NO_PROPERTIES
        reason = reader.byte()
        return reason, NO_PROPERTIES if reader.at_end else read_properties(reader, allowed)

    def _connect(self, reader: Reader) -> Connect:
        if self.version is not None:  # [MQTT-3.1.0-2]
            raise protocol_error("a second CONNECT")
        name, level = reader.text(), reader.byte()
        if name not in _PROTOCOL_NAMES.values():  # [MQTT-3.1.2-1]
            raise protocol_error("the protocol name is not MQTT")
        version = level & ~_BRIDGE_BIT
        if _PROTOCOL_NAMES.get(version) != name:  # [MQTT-3.1.2-2]
            raise MqttError(Reason.UNSUPPORTED_PROTOCOL_VERSION, f"protocol level {level} is not supported")
        self.version = version

        flags = reader.byte()
        has_username, has_password, has_will = flags & 0x80, flags & 0x40, flags & 0x04
        will_retain, will_qos = bool(flags & 0x20), flags >> 3 & 3
        if flags & 0x01:  # [MQTT-3.1.2-3]
            raise malformed("the reserved CONNECT flag is set")
        if will_qos == 3 or (not has_will and (will_qos or will_retain)):  # [MQTT-3.1.2-11 to 13]
            raise malformed("the will flags contradict each other")
        if has_password and not has_username and version != V5:
            raise malformed("before MQTT 5 a password needs a user name; any name will do")

        keep_alive = reader.two_bytes()
        properties = self._properties(reader, props.IN_CONNECT)
        client_id = reader.text()
        will = None
        if has_will:
            will_properties = self._properties(reader, props.IN_WILL)
            will = Message(reader.text(), reader.binary(), will_qos, will_retain, 0, will_properties)
        return Connect(
            version=version,
            client_id=client_id,
            clean_start=bool(flags & 0x02),
            keep_alive=keep_alive,
            will=will,
            username=reader.text() if has_username else None,
            password=reader.binary() if has_password else None,
            is_bridge=bool(level & _BRIDGE_BIT),
            properties=properties,
        )

    def _subscribe(self, reader: Reader) -> Subscribe:
        packet_id = _packet_id(reader)
        properties = self._properties(reader, props.IN_SUBSCRIBE)
        identifier, *others = properties.get(Property.SUBSCRIPTION_ID, [None])
        if others:
            raise protocol_error("SUBSCRIBE has more than one subscription identifier")

        subscriptions = []
        for topic_filter in _filters(reader):
            options = reader.byte()
            if options & (0b1100_0000 if self.version == V5 else 0b1111_1100):  # [MQTT-3.8.3-5]
                raise malformed("reserved subscription options are set")
            qos, handling = options & 3, options >> 4
            if qos == 3 or handling == 3:
                raise protocol_error("a subscription option is out of range")
            subscriptions.append(
                Subscription(
                    topic_filter,
                    qos,
                    no_local=bool(options & 0x04),
                    retain_as_published=bool(options & 0x08),
                    retain_handling=RetainHandling(handling),
                    identifier=identifier,
                )
            )
        return Subscribe(packet_id, subscriptions)

    def _unsubscribe(self, reader: Reader) -> Unsubscribe:
        packet_id = _packet_id(reader)
        self._properties(reader, props.IN_UNSUBSCRIBE)
        return Unsubscribe(packet_id, list(_filters(reader)))


def decode_publish(header: int, body: bytes, version: int) -> Packet:
    """For a PUBLISH that something else has cut from its stream. Gives a Message or an MqttError."""
    return Decoder(_ANY_SIZE, version).feed(header.to_bytes() + varint(len(body)) + body)[0]


def _packet_id(reader: Reader) -> int:
    if packet_id := reader.two_bytes():
        return packet_id
    raise protocol_error("the packet identifier is 0")  # [MQTT-2.2.1-3]


def _filters(reader: Reader) -> Iterator[str]:
    if reader.at_end:  # [MQTT-3.8.3-2] [MQTT-3.10.3-2]
        raise protocol_error("the packet names no topic filter")
    for _ in range(MAX_FILTERS_PER_PACKET):
        yield reader.text()
        if reader.at_end:
            return
    raise MqttError(Reason.QUOTA_EXCEEDED, f"more than {MAX_FILTERS_PER_PACKET} filters in one packet")
