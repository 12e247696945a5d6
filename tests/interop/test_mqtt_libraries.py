"""paho-mqtt, amqtt and MQTT.js, on each version and transport that they support."""

import itertools
import json
from contextlib import ExitStack, closing
from typing import NamedTuple

import pytest

from tests.interop.peers import AmqttPeer, Login, MqttJsPeer, MqttJsProcess, NotAuthorized, PahoPeer, Received


class Kind(NamedTuple):
    library: str
    version: int
    scheme: str

    def __str__(self):
        return f"{self.library}-{('3.1', '3.1.1', '5')[self.version - 3]}-{self.scheme}"


KINDS = [
    *(Kind("paho", version, scheme) for version in (3, 4, 5) for scheme in ("mqtt", "ws", "mqtts", "wss")),
    *(Kind("amqtt", 4, scheme) for scheme in ("mqtt", "ws")),
    *(Kind("mqttjs", version, scheme) for version in (3, 4, 5) for scheme in ("mqtt", "ws")),
]
# Large enough for a three-byte length, and for many reads and TLS records.
EVERY_BYTE = bytes(range(256)) * 300

each_kind = pytest.mark.parametrize("kind", KINDS, ids=str)
each_qos = pytest.mark.parametrize("qos", [0, 1, 2])


@pytest.fixture(scope="module")
def mqttjs(node):
    with closing(MqttJsProcess(node("mqttjs_driver.js"))) as process:
        yield process


@pytest.fixture
def connect(request, server, root):
    numbers = itertools.count()

    def connect(kind, token=server.device, client_id=None, **options):
        client_id = client_id or f"{root}n{next(numbers)}"
        login = Login(server.mqtt_url(kind.scheme), kind.version, token, server.ca_file, client_id, **options)
        if kind.library == "mqttjs":
            peer = MqttJsPeer(request.getfixturevalue("mqttjs"), login)
        else:
            peer = {"paho": PahoPeer, "amqtt": AmqttPeer}[kind.library](login)
        peers.callback(peer.disconnect)
        return peer

    with ExitStack() as peers:
        yield connect


@each_kind
def test_each_qos_is_delivered_once_and_stored_once(server, connect, root, kind):
    listener, sensor = connect(kind), connect(kind)
    assert listener.subscribe(f"{root}/+", 2) == 2
    for qos in (0, 1, 2):
        sensor.publish(f"{root}/qos{qos}", "21.5 °C".encode(), qos)
        assert listener.receive() == Received(f"{root}/qos{qos}", "21.5 °C".encode(), qos)
    # No waiting: the last acknowledgement says that all three are on disk.
    assert server.stored(root) == [(f"qos{qos}", 21.5, "°C") for qos in (0, 1, 2)]

    sensor.publish(f"{root}/last", EVERY_BYTE, 1)
    assert listener.receive() == Received(f"{root}/last", EVERY_BYTE, 1)


@each_kind
def test_a_retained_message_greets_later_subscribers_until_it_is_cleared(server, connect, root, kind):
    sensor = connect(kind)
    sensor.publish(f"{root}/kept", b"1", 1, retain=True)
    sensor.publish(f"{root}/cleared", b"2", 1, retain=True)
    sensor.publish(f"{root}/cleared", b"", 1, retain=True)

    listener = connect(kind)
    listener.subscribe(f"{root}/#", 1)
    assert listener.receive() == Received(f"{root}/kept", b"1", 1, retain=True)
    sensor.publish(f"{root}/live", b"3", 1, retain=True)
    assert listener.receive() == Received(f"{root}/live", b"3", 1, retain=False)
    assert server.stored(root) == [("cleared", 2, None), ("kept", 1, None), ("live", 3, None)]


@each_kind
def test_a_will_is_published_after_a_drop_but_not_after_a_goodbye(connect, root, kind):
    listener = connect(kind)
    listener.subscribe(f"{root}/#", 1)
    connect(kind, will_topic=f"{root}/polite/availability").disconnect()
    connect(kind, will_topic=f"{root}/dropped/availability").drop()
    assert listener.receive() == Received(f"{root}/dropped/availability", b"offline", 1)


@each_kind
def test_a_persistent_session_gets_what_it_missed(connect, root, kind):
    sleeper = connect(kind, client_id=root, persistent=True)
    sleeper.subscribe(f"{root}/#", 2)
    sleeper.disconnect()

    missed = [Received(f"{root}/count", b"%d" % number, qos) for number, qos in enumerate([1, 1, 2, 2])]
    sender = connect(kind)
    for message in missed:
        sender.publish(message.topic, message.payload, message.qos)

    sleeper = connect(kind, client_id=root, persistent=True)
    assert [sleeper.receive() for _ in missed] == missed


@each_kind
def test_a_wrong_token_is_refused(connect, kind):
    with pytest.raises(NotAuthorized):
        connect(kind, token="wrong")


@each_kind
def test_a_call_is_answered_on_the_reply_topic(server, connect, root, kind):
    sensor = connect(kind)
    sensor.subscribe("$rpc/reply", 1)
    sensor.publish("$rpc/reportReading", json.dumps([root, 7, "level", None, "cm"]).encode(), 1)
    reply = sensor.receive()
    assert (reply.topic, json.loads(reply.payload)["result"]) == ("$rpc/reply", {"accepted": 1})
    assert server.stored(root) == [("level", 7, "cm")]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.version == 5], ids=str)
def test_a_call_is_answered_on_its_response_topic(connect, root, kind):
    sensor = connect(kind)
    sensor.subscribe(f"{root}/answers", 1)
    arguments = json.dumps({"sensorId": root, "value": 7}).encode()
    sensor.publish("$rpc/reportReading", arguments, 1, reply_to=f"{root}/answers", correlation=b"\0\xff")
    reply = sensor.receive()
    assert (reply.topic, reply.correlation) == (f"{root}/answers", b"\0\xff")
    assert json.loads(reply.payload)["result"] == {"accepted": 1}


@each_qos
def test_every_kind_of_client_hears_every_other(server, connect, root, qos):
    """The subscription's QoS caps the message's."""
    peers = {str(kind): connect(kind) for kind in KINDS if kind.scheme in ("mqtt", "ws")}
    for peer in peers.values():
        assert peer.subscribe(f"{root}/+", qos) == qos
    for name, speaker in peers.items():
        speaker.publish(f"{root}/{name}", b"1", 2)
        for listener in peers.values():
            assert listener.receive() == Received(f"{root}/{name}", b"1", qos)
    assert len(server.stored(root)) == len(peers)


@pytest.mark.parametrize("version", [3, 4])
def test_version_5_properties_are_left_out_for_older_clients(connect, root, version):
    old, new = connect(Kind("paho", version, "ws")), connect(Kind("paho", 5, "mqtt"))
    for peer in (old, new):
        peer.subscribe(root, 1)
    new.publish(root, b"1", 1, reply_to=f"{root}/answers", correlation=b"id")
    assert (old.receive(), new.receive()) == (Received(root, b"1", 1), Received(root, b"1", 1, False, b"id"))
