"""All that we use of aiohttp beyond its documented API, and the reason why its version is pinned.

docs/internals/architecture.md has what each saves.
tests/server/test_aiohttp_private.py fails if one of them changes.
"""

import asyncio
from typing import Any

from aiohttp import web
from aiohttp._websocket.helpers import websocket_mask

# Applies a mask to a bytearray, in place and in C.
unmask = websocket_mask


class Detached(web.StreamResponse):
    """What a handler returns after `detach`. It writes nothing."""

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


def detach(request: web.Request, transport: asyncio.Transport) -> bytes:
    """Make aiohttp forget a connection and leave it open. Gives what it has read beyond the request."""
    protocol: Any = request.protocol
    protocol.keep_alive(False)
    protocol._force_close = True  # as if it had closed the transport already
    protocol._task_handler = protocol._parser = None  # both refer back to the protocol
    protocol._manager.connection_lost(protocol)
    if protocol._buffer_paused or protocol._reading_paused:
        transport.resume_reading()
    early: bytes = protocol._message_tail
    return early
