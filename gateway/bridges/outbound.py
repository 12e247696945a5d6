"""Topics from a hub to the other broker. To the hub this is a persistent subscriber like any other."""

from msgspec.structs import replace

from gateway.agents.runtime.instance import Instance
from gateway.bridges.upstream import Connected, Published, Upstream
from gateway.mqtt import V5, Delivery, DeliveryBatch, MqttError, Session, encode_publish, with_time

_MAX_IN_FLIGHT = 100
_MAX_BYTES_IN_FLIGHT = 4 * 1024 * 1024
_EXPIRY_BYTES = 8


class Outbound:
    """Lasts for one connection."""

    session: Session

    def __init__(self, instance: Instance, upstream: Upstream, connack: Connected) -> None:
        self.window = min(connack.receive_maximum, _MAX_IN_FLIGHT)
        self._instance = instance
        self._upstream = upstream
        self._connack = connack
        self._in_flight: dict[int, tuple[int, int]] = {}  # by paho's packet id: the session's, and the size
        self._bytes = 0

    def published(self, answer: Published) -> None:
        if answer.packet_id not in self._in_flight:
            return
        packet_id, size = self._in_flight.pop(answer.packet_id)
        self._bytes -= size
        if answer.refused:
            self.session.refused(packet_id)
        else:
            self.session.acknowledged(packet_id)

    # As the session's Receiver

    @property
    def congested(self) -> bool:
        return self._bytes >= _MAX_BYTES_IN_FLIGHT

    def may_receive(self, topic_or_filter: str) -> bool:
        return True

    def send_publish(self, delivery: Delivery, packet_id: int, dup: bool) -> bool:
        message = self._instance.broker.loop_detector.tagged(delivery.message)
        message = replace(message, retain=delivery.retain and self._connack.retains)
        # Better without its time than not at all.
        for properties in (with_time(message), message.properties):
            size = len(encode_publish(V5, message.topic, message.payload, properties, qos=1)) + _EXPIRY_BYTES
            if size <= self._connack.max_packet_bytes:
                message.properties = properties
                break
        else:
            return False

        def publish() -> None:
            if self.session.receiver is self:
                self._in_flight[self._upstream.publish(message)] = packet_id, size

        self._bytes += size
        self._instance.database.after_commit(publish)
        return True

    def send_batch(self, batch: DeliveryBatch) -> int:
        raise AssertionError("a bridge's deliveries are all QoS 1")

    def send_release(self, packet_id: int) -> None:
        raise AssertionError("a bridge's deliveries are all QoS 1")

    def end(self, error: MqttError) -> None:
        raise AssertionError("nothing takes over a bridge's session, and it has no queue to overflow")
