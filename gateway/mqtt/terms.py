"""The QoS, retain flag and subscription identifiers with which a message reaches a session."""

from typing import NamedTuple

from gateway.mqtt.messages import Message
from gateway.mqtt.packets import Subscription


class Terms(NamedTuple):
    qos: int
    retain: bool
    subscription_ids: tuple[int, ...]


def terms_of(message: Message, subscription: Subscription, earlier: Terms | None = None) -> Terms:
    """`earlier` are those of the session's other subscriptions that match [MQTT-3.3.4-2] [MQTT-3.3.4-4]."""
    qos = subscription.qos if subscription.upgrades else min(message.qos, subscription.qos)
    retain = message.retain and subscription.retain_as_published  # [MQTT-3.3.1-12] [MQTT-3.3.1-13]
    identifiers = (subscription.identifier,) if subscription.identifier else ()
    if earlier:
        return Terms(max(earlier.qos, qos), earlier.retain or retain, earlier.subscription_ids + identifiers)
    return Terms(qos, retain, identifiers)
