"""All that we use of aiohttp beyond its documented API, and the reason why its version is pinned.

docs/internals/architecture.md has what each saves.
tests/server/test_aiohttp_private.py fails if one of them changes.
"""

from typing import Any, Protocol

from aiohttp import web
from aiohttp._websocket.helpers import websocket_mask

# Applies a mask to a bytearray, in place and in C.
unmask = websocket_mask


class Reader(Protocol):
    def feed_data(self, received: bytes, /) -> tuple[bool, bytes]: ...

    def feed_eof(self) -> None: ...


def take_over_input(request: web.Request, reader: Reader) -> None:
    """Give `reader` all that follows the request, including what aiohttp has already read."""
    protocol: Any = request.protocol
    protocol.set_parser(reader)
    protocol.keep_alive(False)
    protocol._parser, protocol._messages = None, ()  # no request can follow, so these only cost memory
