"""The WebSocket layer, frame by frame, as clients other than ours send them."""

import itertools
import random
import socket
from unittest import mock

import pytest
from aiohttp import WSMsgType as Opcode
from websockets.frames import Close, Frame
from websockets.frames import Opcode as Kind
from websockets.protocol import Protocol, Side

from gateway.server.login.logins import FREE_FAILURES
from gateway.server.net.frames import FrameReader
from gateway.testing import packets
from tests.support.processes import ForkedGateway
from tests.support.websocket import HANDSHAKE, frame


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = ForkedGateway(tmp_path_factory.mktemp("frames")).start()
    yield server
    server.kill()


def closing(code, reason=b""):
    return frame(Opcode.CLOSE, code.to_bytes(2) + reason)


def dial(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=10)


def past_headers(link):
    answer = link.makefile("rb")
    while answer.readline().strip():
        pass
    return answer


def test_fragments_and_a_ping_may_come_along_with_the_handshake(server):
    connect = packets.connect(4, "early", password=server.token())
    frames = [
        frame(Opcode.BINARY, connect[:5], False),
        frame(Opcode.PING, b"hi"),
        frame(Opcode.CONTINUATION, connect[5:]),
    ]
    with dial(server) as link:
        link.sendall(HANDSHAKE + b"".join(frames))
        assert past_headers(link).read(10) == b"\x8a\x02hi" + b"\x82\x04\x20\x02\x00\x00"


@pytest.mark.parametrize(
    ("last_word", "code"),
    [
        (lambda: frame(Opcode.CLOSE), 1000),
        (lambda: closing(4000), 4000),
        (lambda: closing(1005), 1002),
        (lambda: closing(1006), 1002),
        (lambda: closing(5000), 1002),
        (lambda: frame(Opcode.TEXT, b"\xff"), 1007),
        (lambda: frame(Opcode.BINARY, bytes(30_000_000)), 1009),
    ],
)
def test_the_client_learns_why_it_ends_and_is_not_reset(server, last_word, code):
    with dial(server) as link:
        link.sendall(HANDSHAKE)
        answer = past_headers(link)
        link.sendall(last_word())
        assert answer.read() == b"\x88\x02" + code.to_bytes(2)


def test_a_flood_that_begins_with_the_handshake_is_not_read_while_its_login_is_held(server):
    for _ in range(FREE_FAILURES):
        server.http("/status", "wrong")
    megabyte = frame(Opcode.BINARY, bytes(1000)) * 1000
    with dial(server) as link:
        link.settimeout(0.5)
        with pytest.raises(TimeoutError):
            link.sendall(HANDSHAKE + frame(Opcode.BINARY, packets.connect(4, password="wrong")) + megabyte)
            for _ in range(100):
                link.sendall(megabyte)


@pytest.mark.parametrize("opcode", [Opcode.BINARY, Opcode.TEXT, Opcode.PING, Opcode.CLOSE])
@pytest.mark.parametrize("path", ["/mqtt", "/", "/agents/sensor-hub/default"])
def test_an_unmasked_frame_is_a_protocol_error(server, path, opcode):
    target = f"{path}?protocol=false&token={server.token()}".encode()
    with dial(server) as link:
        link.sendall(HANDSHAKE.replace(b"/mqtt", target))
        answer = past_headers(link)
        link.sendall(frame(Opcode.PING, b"hi") + frame(opcode, masked=False) + frame(Opcode.PING))
        assert answer.read() == b"\x8a\x02hi" + b"\x88\x02" + (1002).to_bytes(2)


class Events(list):
    """What a FrameReader tells its listener, in order."""

    def __init__(self, is_mqtt=False):
        self.is_mqtt, self.limit = is_mqtt, 2**17
        self.reader = FrameReader(self, self.limit)
        self.input_arrived = self.append

    def max_message_bytes(self):
        return self.limit

    def ping_arrived(self, payload):
        self.append(("ping", payload))

    def close_arrived(self, code, reason):
        self.append(("close", code, reason))

    def input_failed(self, error):
        self.append(("error", error.code))

    def read(self, data, sizes=None):
        while data:
            size = next(sizes) if sizes else len(data)
            self.reader.feed_data(data[:size])
            data = data[size:]
        return self


@pytest.mark.parametrize("seed", range(20))
def test_messages_and_an_unmasked_frame_are_found_however_the_input_is_cut(seed):
    chance, data, expected = random.Random(seed), b"", []
    for size in chance.choices([0, 1, 125, 126, 300, 2**16], k=12):
        opcode, message = chance.choice([(Opcode.BINARY, chance.randbytes(size)), (Opcode.TEXT, "é" * size)])
        payload = message.encode() if opcode == Opcode.TEXT else message
        if chance.random() < 0.5:
            cut = chance.randint(0, len(payload))
            data += frame(opcode, payload[:cut], False, mask=chance.randbytes(4)) + frame(Opcode.PING, b"hi")
            opcode, payload = Opcode.CONTINUATION, payload[cut:]
            expected.append(("ping", b"hi"))
        data += frame(opcode, payload, mask=chance.randbytes(4))
        expected.append(message)
    data += frame(Opcode.BINARY, b"bad", masked=False) + frame(Opcode.TEXT, b"ignored")
    sizes = iter(lambda: chance.choice([1, 2, 3, 7, 200] if seed % 2 else [1, 9, 100_000]), 0)
    assert Events().read(data, sizes) == [*expected, ("error", 1002)]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (frame(Opcode.BINARY | 0x40), 1002),  # compressed
        (frame(3), 1002),
        (frame(Opcode.CONTINUATION), 1002),
        (frame(Opcode.TEXT, fin=False) + frame(Opcode.TEXT), 1002),
        (frame(Opcode.PING, fin=False), 1002),
        (frame(Opcode.PING, bytes(126)), 1002),
        (frame(Opcode.CLOSE, b"\x03"), 1002),
        (closing(999), 1002),
        (closing(1000, b"\xff"), 1007),
        (frame(Opcode.BINARY, bytes(2**17 + 1))[:14], 1009),
        (frame(Opcode.BINARY, bytes(2**17), False) + frame(Opcode.CONTINUATION, b"x"), 1009),
    ],
    ids=itertools.count(),
)
def test_a_bad_frame_ends_the_input_after_the_good_ones(data, code):
    good = frame(Opcode.BINARY, b"a") + frame(Opcode.BINARY, b"b")
    assert Events(is_mqtt=True).read(good + data).read(good) == [b"ab", ("error", code)]


def test_nothing_follows_a_close():
    data = frame(Opcode.BINARY, b"a") + closing(4000, b"bye") + frame(Opcode.BINARY, b"b")
    assert Events(is_mqtt=True).read(data) == [b"a", ("close", 4000, "bye")]


def test_a_message_that_was_allowed_stays_so_while_it_arrives():
    events, data = Events(), frame(Opcode.BINARY, bytes(200_000))
    events.limit = 200_000
    events.read(data[:1000])
    events.limit = 2**17
    assert events.read(data[1000:] + data) == [bytes(200_000), ("error", 1009)]


def random_frames(chance):
    """A valid conversation, written by the `websockets` library."""
    frames = []
    for _ in range(chance.randint(1, 5)):
        size = chance.choice([0, 1, 5, 125, 126, 127, 400, 400, 2**16, 2**17, 2**17 + 1])
        kind = chance.choice([Kind.TEXT, Kind.BINARY])
        payload = ("é€a" * (size // 6)).encode() if kind == Kind.TEXT else chance.randbytes(size)
        cuts = [0, *sorted(chance.choices(range(len(payload) + 1), k=chance.randint(0, 3))), len(payload)]
        for number, (start, stop) in enumerate(itertools.pairwise(cuts), 2):
            frames.append(Frame(kind, payload[start:stop], fin=number == len(cuts)))
            kind = Kind.CONT
            if chance.random() < 0.2:
                frames.append(Frame(chance.choice([Kind.PING, Kind.PONG]), chance.randbytes(size % 126)))
    frames.append(Frame(Kind.CLOSE, chance.choice([b"", b"\x03\xe8", b"\x0f\xa0bye"])))
    with mock.patch("secrets.token_bytes", chance.randbytes):  # the masks
        return [bytearray(each.serialize(mask=True)) for each in frames]


def read_by_websockets(data, limit):
    """What the `websockets` library delivers, and the endings that agree with its own."""
    server, events = Protocol(Side.SERVER, max_size=limit + 125), []  # it counts a ping into its message
    server.receive_data(data)
    for each in server.events_received():
        if each.opcode == Kind.PING:
            events.append(("ping", each.data))
        elif each.opcode == Kind.CLOSE:
            close = Close.parse(each.data)
            return events, [("close", close.code if each.data else None, close.reason)]
        elif each.opcode != Kind.PONG:
            if each.opcode != Kind.CONT:
                kind, message = each.opcode, b""
            message += each.data
            if len(message) > limit:
                return events, [("error", 1009)]
            if each.fin:
                try:
                    events.append(message.decode() if kind == Kind.TEXT else message)
                except UnicodeDecodeError:
                    return events, [("error", 1007)]
    if str(server.parser_exc) == "incomplete fragmented message":  # by a close, which section 5.4 allows
        return events, [("close", mock.ANY, mock.ANY)]
    # A frame with two faults may be refused for either.
    return events, [("error", server.close_sent.code), ("error", 1002)]


def as_stream(events):
    """MQTT's binary messages may be joined."""
    groups = itertools.groupby(events, lambda event: isinstance(event, bytes))
    return [b"".join(group) if is_binary else list(group) for is_binary, group in groups]


@pytest.mark.parametrize("seed", range(5))
def test_good_and_corrupted_input_is_read_as_the_websockets_library_reads_it(seed):
    chance, endings = random.Random(seed), set()
    for _ in range(200):
        frames = random_frames(chance)
        for each in chance.choices(frames, k=chance.randint(0, 2)):
            each[chance.randrange(min(len(each), 10))] ^= 1 << chance.randrange(8)
        data = b"".join(frames) + bytes(2**18)  # completes a frame whose length has grown
        expected, right_endings = read_by_websockets(data, Events().limit)
        sizes = iter(lambda: chance.choice([1, 2, 3, 7, 130, 1000, 70_000]), 0)
        *found, ending = Events().read(data, sizes)
        assert found == expected and ending in right_endings
        *found, mqtt_ending = Events(is_mqtt=True).read(data, sizes)
        assert as_stream(found) == as_stream(expected) and mqtt_ending == ending
        endings.add(ending[:2])
    assert endings >= {("close", 1000), ("error", 1002), ("error", 1007), ("error", 1009)}
