"""Packets out to one client, within what its CONNECT said it can take."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from gateway.mqtt.bridging import REQUEST_TIMES, with_time
from gateway.mqtt.broker import Broker
from gateway.mqtt.codec import encode
from gateway.mqtt.codec.packets import V5, Connect, Message
from gateway.mqtt.codec.properties import NO_PROPERTIES, Properties, Property
from gateway.mqtt.codec.reasons import MqttError
from gateway.mqtt.messages import Delivery

_PROTOCOL_MAX_BYTES = 2**28 + 4


class PacketBuilder:
    def __init__(self, connect: Connect, broker: Broker) -> None:
        asked = connect.properties
        self._broker = broker
        self._version = connect.version
        self._max_bytes: int = asked.get(Property.MAXIMUM_PACKET_SIZE, _PROTOCOL_MAX_BYTES)
        self._wants_reasons = bool(asked.get(Property.REQUEST_PROBLEM_INFORMATION, True))
        self._wants_times = REQUEST_TIMES in asked.get(Property.USER_PROPERTY, ())
        self._max_aliases: int = min(asked.get(Property.TOPIC_ALIAS_MAXIMUM, 0), broker.limits.topic_aliases)
        self._aliases: dict[str, int] = {}
        # Clients with the same key get the same bytes for a QoS 0 delivery. None: no other client does.
        self.cache_key = None if self._max_aliases else (self._version, self._max_bytes)

    def publish(self, delivery: Delivery, packet_id: int = 0, dup: bool = False) -> bytes | None:
        """None if the packet would be larger than the client accepts [MQTT-3.1.2-24]."""
        if self._wants_times and delivery.qos:
            message = replace(delivery.message, properties=with_time(delivery.message))
            if timed := self._publish(replace(delivery, message=message), message.topic, packet_id, dup):
                return timed
        if self._max_aliases and (packet := self._aliased(delivery, packet_id, dup)):
            return packet
        return self._publish(delivery, delivery.message.topic, packet_id, dup)

    def private(self, message: Message) -> bytes | None:
        """A QoS 0 publish that uses no alias, and so may overtake or be overtaken by any other."""
        return self._publish(Delivery(message, 0), message.topic)

    def with_reason(
        self, build: Callable[[Properties], bytes], error: MqttError, always: bool = False
    ) -> bytes:
        """A packet with the error as its reason string, if the client wants one and it fits."""
        if always or self._wants_reasons:  # [MQTT-3.1.2-29]
            packet = build(encode.reason_string(str(error)))
            if len(packet) <= self._max_bytes:
                return packet
        return build(NO_PROPERTIES)

    def _aliased(self, delivery: Delivery, packet_id: int, dup: bool) -> bytes | None:
        """The first topics that the client is sent get its aliases, and keep them."""
        topic = delivery.message.topic
        known = self._aliases.get(topic)
        alias = known or len(self._aliases) + 1
        if alias > self._max_aliases:  # [MQTT-3.1.2-26]
            return None
        if packet := self._publish(delivery, "" if known else topic, packet_id, dup, alias):
            self._aliases[topic] = alias
        return packet

    def _publish(
        self, delivery: Delivery, topic: str, packet_id: int = 0, dup: bool = False, alias: int = 0
    ) -> bytes | None:
        message = delivery.message
        properties = message.properties
        if self._version == V5 and (alias or delivery.subscription_ids or message.expires_at is not None):
            properties = dict(properties)
            if message.expires_at is not None:  # [MQTT-3.3.2-6]
                remaining = math.ceil(message.expires_at - self._broker.clock.time())
                properties[Property.MESSAGE_EXPIRY] = min(max(remaining, 0), 0xFFFF_FFFF)
            if delivery.subscription_ids:
                properties[Property.SUBSCRIPTION_ID] = delivery.subscription_ids
            if alias:
                properties[Property.TOPIC_ALIAS] = alias
        packet = encode.publish(
            self._version, topic, message.payload, properties, delivery.qos, delivery.retain, packet_id, dup
        )
        return packet if len(packet) <= self._max_bytes else None
