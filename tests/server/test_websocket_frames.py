"""The WebSocket layer, frame by frame, as clients other than ours send them."""

import itertools
import random
import socket

import pytest
from aiohttp import WSMsgType as Opcode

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
