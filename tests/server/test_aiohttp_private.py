"""If one of these fails, aiohttp has changed what gateway/server/net/aiohttp_private.py relies on."""

import asyncio

from aiohttp import web

from gateway.server.net.aiohttp_private import take_over_input, unmask
from tests.support.websocket import HANDSHAKE


def test_aiohttp_still_unmasks_in_place():
    unmask(bytes.fromhex("37fa213d"), data := bytearray.fromhex("7f9f4d5158"))  # RFC 6455, section 5.7
    assert data == b"Hello"


async def test_aiohttp_still_hands_over_its_input_and_can_do_without_its_http_parser(aiohttp_server):
    events, names = asyncio.Queue(), set()

    class Reader:
        def feed_data(self, data):
            events.put_nowait(data)
            return False, b""

        def feed_eof(self):
            events.put_nowait(None)

    async def upgrade(request):
        names.update(
            name for name in ("_parser", "_messages") if getattr(request.protocol, name, None) is not None
        )
        take_over_input(request, Reader())
        await asyncio.Event().wait()

    app = web.Application()
    app.router.add_get("/mqtt", upgrade)
    _, writer = await asyncio.open_connection("127.0.0.1", (await aiohttp_server(app)).port)
    async with asyncio.timeout(10):
        writer.write(HANDSHAKE + b"early")
        assert await events.get() == b"early"
        writer.write(b"later")
        assert await events.get() == b"later"
        writer.close()
        assert await events.get() is None
    assert names == {"_parser", "_messages"}, "aiohttp has renamed what take_over_input frees"
