"""Any bytes, through the decoder and the broker's rules: nothing may raise, and what is sent must parse.

The test suite runs it on mutated samples. For a coverage-guided run:

    .venv/bin/pip install atheris
    .venv/bin/python -m tests.mqtt.fuzz_broker -max_total_time=300
"""

import sys
import tempfile
from pathlib import Path

from gateway.testing import packets
from gateway.testing.clock import FakeTime
from tests.mqtt.in_memory import MemoryBroker, ServerEnd

LIMITS = {"packet_bytes": 2048, "deliveries_in_flight": 2, "queue_bytes": 2000, "retained_messages": 3}


def sample(version):
    modern = version == 5
    will = {"topic": "w", "payload": "x", "qos": 1, "retain": True} | ({"will_delay": 5} if modern else {})
    extra = {"topic_alias": 1, "message_expiry": 9, "user_properties": [("a", "b")]} if modern else {}
    return b"".join(
        [
            packets.connect(version, "c", keep_alive=5, password="p", will=will, topic_alias_maximum=1),
            packets.subscribe(version, "a/+", "#", "$share/g/a/b", qos=2, subscription_ids=[3]),
            packets.publish(version, "a/b", "1", qos=2, retain=True, **extra),
            packets.publish(version, "$rpc/m", "[]", qos=1),
            packets.ack(packets.PUBREC, 1),
            packets.ack(packets.PUBREL, 1),
            packets.ack(packets.PUBCOMP, 1),
            packets.unsubscribe(version, "#"),
            packets.PINGREQ,
            packets.disconnect(),
        ]
    )


SAMPLES = [sample(version) for version in (3, 4, 5)]


def converse(broker, data, piece):
    connection = ServerEnd(broker)
    connection.may_publish = connection.may_subscribe = lambda topic: not topic.startswith("x")
    for start in range(0, len(data), piece):
        connection.receive(data[start : start + piece])
    return connection.sent, connection.decoder.version or 4


def fuzz(data):
    broker = MemoryBroker(time := FakeTime(), **LIMITS)
    broker.schedule_sweep(broker.clock)
    # Twice, so that the second meets the first one's session, retained messages and will.
    conversations = [converse(broker, data, piece) for piece in (len(data) or 1, 3)]
    time.advance(100)
    for sent, version in conversations:
        while sent:
            assert packets.take_packet(sent, version)


if __name__ == "__main__":
    import atheris

    atheris.instrument_all()
    with tempfile.TemporaryDirectory() as corpus:
        for number, data in enumerate(SAMPLES):
            Path(corpus, str(number)).write_bytes(data)
        atheris.Setup([*sys.argv, corpus], fuzz)
        atheris.Fuzz()
