"""The WebSocket layer, frame by frame, as clients other than ours send them."""

import random
import socket

import pytest
from aiohttp import WSMsgType as Opcode

from gateway.server.login.logins import FREE_FAILURES
from gateway.server.net.frame_headers import FrameHeaders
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


@pytest.mark.parametrize("seed", range(20))
def test_an_unmasked_frame_is_found_however_the_input_is_cut(seed):
    chance, headers = random.Random(seed), FrameHeaders()
    sizes = chance.choices([0, 1, 125, 126, 300, 2**16], k=12)
    good = b"".join(frame(Opcode.BINARY, chance.randbytes(size)) for size in sizes)
    data, passed = good + frame(Opcode.BINARY, b"bad", masked=False), b""
    while not headers.error:
        assert data
        size = chance.choice([1, 2, 3, 7, 200] if seed % 2 else [1, 9, 100_000])
        passed, data = passed + headers.check(data[:size]), data[size:]
    assert passed in (good, good + b"\x82")  # the first byte of a header does not tell
