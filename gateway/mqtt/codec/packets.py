"""The packets that a client sends, as values."""

from enum import IntEnum

from msgspec import Struct

from gateway.mqtt.codec.properties import NO_PROPERTIES, Properties
from gateway.mqtt.codec.reasons import MqttError

# Protocol levels
V31, V311, V5 = 3, 4, 5
VERSION_NAMES = {V31: "3.1", V311: "3.1.1", V5: "5"}

SHARE_PREFIX = "$share/"


class PacketType(IntEnum):
    CONNECT = 1
    CONNACK = 2
    PUBLISH = 3
    PUBACK = 4
    PUBREC = 5
    PUBREL = 6
    PUBCOMP = 7
    SUBSCRIBE = 8
    SUBACK = 9
    UNSUBSCRIBE = 10
    UNSUBACK = 11
    PINGREQ = 12
    PINGRESP = 13
    DISCONNECT = 14


class RetainHandling(IntEnum):
    SEND = 0
    SEND_IF_NEW = 1
    DO_NOT_SEND = 2


class Publish(Struct, gc=False):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    packet_id: int = 0
    properties: Properties = NO_PROPERTIES
    dup: bool = False


class Connect(Struct, kw_only=True):
    version: int
    client_id: str
    clean_start: bool
    keep_alive: int
    will: Publish | None = None
    username: str | None = None
    password: bytes | None = None
    is_bridge: bool = False
    properties: Properties = NO_PROPERTIES


class Ack(Struct):
    """PUBACK, PUBREC, PUBREL or PUBCOMP."""

    type: PacketType
    packet_id: int
    reason: int = 0


class Subscription(Struct, frozen=True):
    filter: str
    qos: int = 0
    no_local: bool = False
    retain_as_published: bool = False
    retain_handling: RetainHandling = RetainHandling.SEND
    identifier: int | None = None
    upgrades: bool = False  # our bridges only: QoS 0 messages too are delivered at `qos`, and so are stored

    @property
    def is_shared(self) -> bool:
        return self.filter.startswith(SHARE_PREFIX)

    def wants_retained(self, is_new: bool) -> bool:  # [MQTT-3.3.1-9 to 11]
        handling = self.retain_handling
        return handling == RetainHandling.SEND or (handling == RetainHandling.SEND_IF_NEW and is_new)


class Subscribe(Struct):
    packet_id: int
    subscriptions: list[Subscription]


class Unsubscribe(Struct):
    packet_id: int
    filters: list[str]


class Ping(Struct):
    pass


class Disconnect(Struct):
    reason: int = 0
    properties: Properties = NO_PROPERTIES


# An error stands in the place of a packet that could not be decoded.
Packet = Connect | Publish | Ack | Subscribe | Unsubscribe | Ping | Disconnect | MqttError
