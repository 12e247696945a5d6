"""If one of these fails, paho has changed what gateway/bridges/paho_private.py relies on or works around."""

import socket
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion

from gateway.bridges.paho_private import TolerantClient
from gateway.testing import packets
from gateway.testing.waiting import PATIENCE

CONNACK = b"\x20\x03\x00\x00\x00"
BYTE_ORDER_MARK = packets.publish(5, "a", "1", user_properties=[("note", "\ufeffpasted")])
TOO_LARGE = packets.ack(packets.PUBACK, 1, 0x95)  # as Mosquitto answers


@contextmanager
def connected(client_class):
    """Gives a client with a publish in flight, and a function that has it read a packet."""
    client = client_class(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client.connect(*listener.getsockname())
        with listener.accept()[0] as broker, client.socket():

            def read(packet):
                broker.sendall(packet)
                return client.loop(PATIENCE)

            assert read(CONNACK) == MQTTErrorCode.MQTT_ERR_SUCCESS
            yield client, client.publish("a", "1", qos=1), read


def test_paho_still_lets_us_read_publishes_and_acknowledgements():
    with connected(TolerantClient) as (client, sent, read):
        received, answered = [], []
        client.on_received, client.on_answered = received.append, lambda *answer: answered.append(answer)
        assert read(BYTE_ORDER_MARK) == read(TOO_LARGE) == MQTTErrorCode.MQTT_ERR_SUCCESS
        assert [(packet.topic, packet.payload) for packet in received] == [("a", b"1")]
        assert answered == [(sent.mid, True)] and sent.is_published()


@pytest.mark.parametrize("packet", [BYTE_ORDER_MARK, TOO_LARGE], ids=["PUBLISH", "PUBACK"])
def test_paho_alone_still_fails_on_them(packet):
    with connected(Client) as (_, _, read):
        assert read(packet) == MQTTErrorCode.MQTT_ERR_PROTOCOL, "TolerantClient may no longer be needed"
