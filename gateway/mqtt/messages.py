"""What becomes of a message on the way to one subscriber."""

from enum import StrEnum
from typing import NamedTuple
from weakref import ref

from msgspec import Struct

from gateway.mqtt.codec.fields import check_deliverable
from gateway.mqtt.codec.packets import Message, Subscription
from gateway.mqtt.codec.properties import Property
from gateway.mqtt.codec.reasons import Reason, protocol_error

VIEWER_PREFIX = "+"


def check_properties(packet: Message) -> None:
    topic = packet.properties.get(Property.RESPONSE_TOPIC)
    if topic is not None and (not topic or "+" in topic or "#" in topic):  # [MQTT-3.3.2-14]
        raise protocol_error("the response topic is empty or holds a wildcard")
    pairs = packet.properties.get(Property.USER_PROPERTY, ())
    texts = [topic or "", packet.properties.get(Property.CONTENT_TYPE, ""), *map("".join, pairs)]
    check_deliverable("".join(texts), "a property", Reason.PROTOCOL_ERROR)


class Delivery(Struct, gc=False):
    """One message for one session."""

    message: Message
    qos: int
    retain: bool = False
    subscription_ids: tuple[int, ...] = ()
    shared_filter: str | None = None  # prefixed with VIEWER_PREFIX if it is a viewer's own copy
    is_replay: bool = False  # of a retained message, to a new subscription
    # Set by the session:
    sequence: int = 0
    original: ref[Message] | None = None  # while a replay waits, so that it keeps no old payload alive
    size: int = 0
    expires_at: float | None = None


class DeliveryOptions(NamedTuple):
    """How a message is delivered to one session."""

    qos: int
    retain: bool
    subscription_ids: tuple[int, ...]


def delivery_options(
    message: Message, subscription: Subscription, earlier: DeliveryOptions | None = None
) -> DeliveryOptions:
    """`earlier` come from the session's other matching subscriptions [MQTT-3.3.4-2] [MQTT-3.3.4-4]."""
    qos = subscription.qos if subscription.upgrades else min(message.qos, subscription.qos)
    retain = message.retain and subscription.retain_as_published  # [MQTT-3.3.1-12] [MQTT-3.3.1-13]
    identifiers = (subscription.identifier,) if subscription.identifier else ()
    if earlier:
        return DeliveryOptions(
            max(earlier.qos, qos), earlier.retain or retain, earlier.subscription_ids + identifiers
        )
    return DeliveryOptions(qos, retain, identifiers)


class DeliveryBatch(Struct):
    """Consecutive QoS 0 deliveries. They are encoded once for all the sessions that get them."""

    deliveries: list[Delivery]
    # By `PacketBuilder.cache_key`: how many were too large, and the packets of the others.
    encoded: dict[object, tuple[int, list[bytes]]] = {}


class Will(Struct):
    """A will as it came in CONNECT. Its expiry starts only when it is published."""

    packet: Message
    due_at: float | None = None  # None while its client is connected


class Drop(StrEnum):
    """Why a message did not reach a subscriber, or the broker at all."""

    QUEUE_FULL = "queue_full"
    BACKLOG_FULL = "backlog_full"
    EXPIRED = "expired"
    SESSION_ENDED = "session_ended"
    TOO_LARGE_FOR_CLIENT = "too_large_for_client"
    OUT_OF_SCOPE = "out_of_scope"
    REFUSED_BY_SUBSCRIBER = "refused_by_subscriber"
    PUBLISH_REFUSED = "publish_refused"
    NOT_RETAINED = "not_retained"
    LOOP = "loop"
