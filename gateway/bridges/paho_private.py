"""paho's client, with two kinds of packet read by our own codec. All that we use of its private API.

paho drops the connection over packets that it dislikes: a PUBLISH with U+FEFF in a property, which is
legal, or Mosquitto's PUBACK for an oversized message. They come again on the next connection, so one
message would block a bridge for good. paho has no public way in here, hence the pinned version.
tests/bridges/test_paho_private.py fails if paho changes this method, or no longer needs it replaced.
"""

from collections.abc import Callable

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode

from gateway.mqtt import FIRST_FAILURE, Message, PacketType, decode_publish


class TolerantClient(Client):
    on_received: Callable[[Message], None]
    on_answered: Callable[[int, bool], None]  # a packet id, and whether the broker refused it

    def _packet_handle(self) -> MQTTErrorCode:
        header, body = self._in_packet["command"], self._in_packet["packet"]
        if header >> 4 == PacketType.PUBLISH:
            self.on_received(_read_publish(header, bytes(body), self._protocol))
            return MQTTErrorCode.MQTT_ERR_SUCCESS
        if header >> 4 == PacketType.PUBACK:
            self.on_answered(int.from_bytes(body[:2]), len(body) > 2 and body[2] >= FIRST_FAILURE)
            self._in_packet["packet"], self._in_packet["remaining_length"] = body[:2], 2
        return super()._packet_handle()


def _read_publish(header: int, body: bytes, version: int) -> Message:
    if isinstance(message := decode_publish(header, body, version), Message):
        return message
    # With no topic it is refused and counted, and can still be acknowledged.
    topic_end = 2 + int.from_bytes(body[:2])
    return Message("", b"", header >> 1 & 1, packet_id=int.from_bytes(body[topic_end : topic_end + 2]))
