"""The order in which sockets' input reaches their handlers."""

import asyncio
from unittest.mock import Mock

from gateway.server.net.sockets import TcpSocket


def new_socket(*inputs):
    transport = Mock(**{"get_extra_info.return_value": None, "is_closing.return_value": False})
    socket = TcpSocket(transport)
    for data in inputs:
        socket.input_arrived(data)
    socket.input_ended()
    return socket, transport


async def test_no_input_overtakes_one_that_has_to_wait():
    seen = []

    async def later():
        await asyncio.sleep(0)
        seen.append(b"slow")

    socket, _ = new_socket(b"first", b"slow", b"last")
    await socket.read_with(lambda data: later if data == b"slow" else seen.append(data))
    assert seen == [b"first", b"slow", b"last"]


async def test_a_flood_is_paused_and_handled_in_turn_with_other_clients():
    (flood, transport), (other, _), seen = new_socket(bytes(2**20)), new_socket(b"other"), []
    assert transport.pause_reading.called and not transport.resume_reading.called
    await asyncio.gather(flood.read_with(seen.append), other.read_with(seen.append))
    assert seen.index(b"other") == 1 and sum(map(len, seen)) == 2**20 + 5
    assert transport.resume_reading.called


async def test_a_handler_that_fails_ends_only_its_own_connection():
    (bad, transport), (good, _), seen = new_socket(b"a"), new_socket(b"b"), []
    await asyncio.gather(bad.read_with(Mock(side_effect=RuntimeError)), good.read_with(seen.append))
    assert transport.abort.called and seen == [b"b"]
