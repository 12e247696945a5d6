"""How many of the gateway's Python functions run for one publish."""

import asyncio
import socket
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from aiohttp import WSMsgType

import gateway as package
from gateway.testing import packets
from tests.support.websocket import HANDSHAKE, frame

DEVICES = 50
MAX_CALLS = 30


async def receive_until(link, ending):
    data = b""
    while not data.endswith(ending):
        data += (more := await asyncio.get_running_loop().sock_recv(link, 1000))
        assert more, data


async def publish_from_all(links, value):
    """With no await between them, so that they share one commit."""
    for number, link in enumerate(links):
        payload = f'{{"temperature": {value}.5, "humidity": {value}}}'
        link.send(frame(WSMsgType.BINARY, packets.publish(4, f"shed/d{number}", payload, qos=1, packet_id=1)))
    for link in links:
        await receive_until(link, packets.ack(packets.PUBACK, 1))


async def test_a_warm_publish_makes_few_calls(gateway):
    """From the socket's read to the write of its PUBACK. What runs once for a whole commit is left out."""
    calls, folder = Counter(), str(Path(package.__file__).parent)

    def count(running, event, _):
        path = running.f_code.co_filename
        if event == "call" and path.startswith(folder) and not path.startswith(f"{folder}/testing"):
            calls[running.f_code.co_qualname] += 1

    with ExitStack() as stack:
        links, connect = [], packets.connect(4, password=gateway.token("device"))
        for _ in range(DEVICES):
            links.append(
                link := stack.enter_context(socket.create_connection(("127.0.0.1", gateway.http.port)))
            )
            link.setblocking(False)
            link.send(HANDSHAKE + frame(WSMsgType.BINARY, connect))
            await receive_until(link, b"\x20\x02\x00\x00")
        for value in range(5):
            await publish_from_all(links, value)
        stack.callback(sys.setprofile, sys.getprofile())
        sys.setprofile(count)
        await publish_from_all(links, 5)

    each = {name: total // DEVICES for name, total in calls.items() if total >= DEVICES}
    assert {"FrameReader.feed_data", "Broker.publish", "WebSocket.write"} <= each.keys()
    assert sum(each.values()) <= MAX_CALLS, "\n".join(f"{n} {name}" for name, n in each.items())
