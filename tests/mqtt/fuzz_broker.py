"""Any bytes, through the decoder and the broker's rules: nothing may raise, and what is sent must parse.

The test suite runs it on mutated samples. For a coverage-guided run:

    .venv/bin/pip install atheris
    .venv/bin/python -m tests.mqtt.fuzz_broker -max_total_time=300
"""

import contextvars
import sys
import tempfile
from pathlib import Path

import structlog

from gateway.agents.clock.timers import WakingClock
from gateway.limits import Limits
from gateway.mqtt.broker import Broker
from gateway.mqtt.client import Client
from gateway.mqtt.codec.decode import Decoder
from gateway.mqtt.codec.reasons import MqttError
from gateway.mqtt.ports import Snapshot
from gateway.tally import Tally
from gateway.testing import packets
from gateway.testing.clock import FakeClock, FakeTime

LIMITS = Limits(packet_bytes=2048, deliveries_in_flight=2, queue_bytes=2000, retained_messages=3)
LOG = structlog.wrap_logger(structlog.ReturnLogger(), processors=[])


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


class Surroundings:
    """A wire and a host, and a store that forgets."""

    congested, acknowledgements_waiting, is_viewer = False, 0, False

    def __init__(self):
        self.sent = bytearray()
        self.send = self.send_after_commit = self.acknowledge = self.send_ahead = self.sent.extend

    def may_publish(self, topic):
        return not topic.startswith("x")

    may_subscribe = may_publish

    def on_call(self, message, done):
        done(None)

    def __getattr__(self, name):
        return lambda *arguments: None


def converse(broker, data, piece):
    decoder, around, client = Decoder(LIMITS.packet_bytes), Surroundings(), None
    try:
        for start in range(0, len(data), piece):
            incoming = decoder.feed(data[start : start + piece])
            if client is None and incoming:
                if isinstance(connect := incoming.pop(0), MqttError):
                    break
                client = Client(connect, "", broker, around, around)
                client.start()
            if client:
                client.receive(incoming)
                while client.unfinished:
                    client.work()
    except MqttError:
        assert client is None  # once connected, a client answers its own errors
    return around.sent, decoder.version


def fuzz(data):
    time = FakeTime()
    clock = WakingClock(FakeClock(time, contextvars.Context()), lambda: time.now, lambda callback: callback())
    broker = Broker(Surroundings(), clock, LIMITS, lambda _: None, Snapshot(), LOG, Tally())
    broker.sweep_by(clock)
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
