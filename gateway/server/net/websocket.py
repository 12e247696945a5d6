"""A WebSocket. aiohttp checks the handshake and parses frames. Its own reading and writing cost an await
a message, so those are ours.
"""

import asyncio
import base64
import hashlib
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from aiohttp import WebSocketError, WSCloseCode, WSMessage, WSMsgType, hdrs, web
from aiohttp._websocket.reader import WebSocketDataQueue, WebSocketReader
from aiohttp.http import WS_KEY

from gateway.agents.connection import Close
from gateway.agents.connections.web import Binary
from gateway.errors import BadRequest
from gateway.limits import MIB
from gateway.mqtt import grouped
from gateway.server.net.frame_headers import FrameHeaders
from gateway.server.net.sockets import BaseSocket, wait_in_line

MQTT_SUBPROTOCOLS = ("mqtt", "mqttv3.1")

# A client that sets the state sends all of it back, however large its live part has grown.
MAY_SET_STATE = web.RequestKey("may_set_state", bool)
MAX_RETURNED_BYTES = 256 * MIB
_REENCODING_GROWTH = 2  # its JSON may have spaces and escapes that ours has not

_MQTT_SLACK_BYTES = 64 * 1024  # lets an MQTT packet just over our limit get its reason code
_MAX_CLOSE_REASON_BYTES = 123
_MAX_UNSENT_FOR_PONG = 1024 * 1024
_UNSENDABLE_CODE, _LAST_CODE = 1006, 4999
_BINARY, _TEXT = WSMsgType.BINARY, WSMsgType.TEXT


class _Parsed(WebSocketDataQueue):
    """Where aiohttp's parser puts what it finds. It must be of this class, whose own buffer it spares."""

    __slots__ = ("error", "messages")
    _size = _limit = 0  # never full: the inbox does the pausing

    def __init__(self) -> None:
        self.messages: list[WSMessage] = []
        self.error: BaseException | None = None

    def set_exception(self, exc: BaseException, exc_cause: object = None) -> None:
        self.error = exc

    def feed_data(self, data: Any, size: int) -> None:
        self.messages.append(data)


class WebSocket(BaseSocket):
    transport_name = "WebSocket"

    def __init__(self, request: web.Request, response: web.StreamResponse, limit: int, is_mqtt: bool) -> None:
        if request.transport is None:
            raise ConnectionResetError
        super().__init__(request.transport)
        self.peer = request.remote or self.peer  # which a trusted proxy may have named
        self.response = response
        self._request = request
        self._is_mqtt = is_mqtt
        self._is_idle = False
        self._last_word: WSMessage | BaseException | None = None
        self._hung_up: asyncio.Event | None = None  # while lingering
        self._parsed = _Parsed()
        self._headers = FrameHeaders()
        self._limit = limit
        self._json_bytes_sent = 0
        if not is_mqtt and request.get(MAY_SET_STATE):
            self.allow_back(lambda: self._json_bytes_sent)  # all that a node which only relays can know
            limit += MAX_RETURNED_BYTES
        # aiohttp's limit is exclusive.
        self._parser = WebSocketReader(self._parsed, limit + 1, compress=False, decode_text=True)
        request.protocol.set_parser(self)  # type: ignore[arg-type]  # it needs only the two methods below
        _forget_http(request, response)

    @classmethod
    async def accept(cls, request: web.Request, max_bytes: int, *, is_mqtt: bool) -> Self:
        await wait_in_line()
        if not web.WebSocketResponse(compress=False).can_prepare(request):
            raise BadRequest("This is not a valid WebSocket handshake")
        digest = hashlib.sha1(request.headers[hdrs.SEC_WEBSOCKET_KEY].encode() + WS_KEY).digest()
        response = web.StreamResponse(status=101)
        response.headers[hdrs.UPGRADE] = "websocket"
        response.headers[hdrs.CONNECTION] = "upgrade"
        response.headers[hdrs.SEC_WEBSOCKET_ACCEPT] = base64.b64encode(digest).decode()
        if is_mqtt and (subprotocol := offered_mqtt_subprotocol(request)):
            response.headers[hdrs.SEC_WEBSOCKET_PROTOCOL] = subprotocol
        response.force_close()
        await response.prepare(request)
        return cls(request, response, max_bytes + (_MQTT_SLACK_BYTES if is_mqtt else 0), is_mqtt)

    def allow_back(self, state_bytes: Callable[[], int]) -> None:
        """Let a message pass the limit by the state that it may hold. Only with `MAY_SET_STATE`."""
        self._headers.max_bytes = lambda: self._limit + _REENCODING_GROWTH * state_bytes()

    def release(self) -> None:
        self._headers.max_bytes = None  # which refers back to this socket
        super().release()

    # Reading, as aiohttp's parser of this connection

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        if self._has_ended:
            return False, b""
        has_failed, _ = self._parser.feed_data(self._headers.check(data))
        messages, self._parsed.messages = self._parsed.messages, []
        if len(messages) == 1 and (messages[0].type is _BINARY or messages[0].type is _TEXT):
            self.input_arrived(messages[0].data)
        elif self._is_mqtt and len(parts := [m.data for m in messages if m.type is _BINARY]) == len(messages):
            if parts:  # MQTT is one stream, however it is cut
                self.input_arrived(b"".join(parts))
        else:
            for message in messages:
                self._take(message)
        if has_failed or self._headers.error:
            self._end_with(self._parsed.error or self._headers.error)
        return False, b""

    def feed_eof(self) -> None:
        self.input_ended()
        if self._hung_up:
            self._hung_up.set()

    def _take(self, message: WSMessage) -> None:
        if self._has_ended:
            return
        if message.type is _BINARY or message.type is _TEXT:
            self.queue_input(message.data)
        elif message.type is WSMsgType.CLOSE:
            self._end_with(message)
        elif (
            message.type is WSMsgType.PING and self._is_writable and self.unsent_bytes < _MAX_UNSENT_FOR_PONG
        ):
            self._transport.write(_frame_header(WSMsgType.PONG, len(message.data)) + message.data)

    def _end_with(self, last_word: WSMessage | BaseException | None) -> None:
        self._last_word = self._last_word or last_word
        self.input_ended()

    async def _read_all(self) -> None:
        last_word, self._last_word = self._last_word, None
        if last_word is None or self._said_goodbye:
            return
        if isinstance(last_word, BaseException):
            self.close(last_word.code if isinstance(last_word, WebSocketError) else Close.INTERNAL_ERROR, "")
            self.close_code, self.close_reason = Close.DROPPED, str(last_word)
            await self._linger()
        elif last_word.data == _UNSENDABLE_CODE or last_word.data > _LAST_CODE:  # which the parser lets pass
            self.close(WSCloseCode.PROTOCOL_ERROR, "")
            self.close_code, self.close_reason = Close.DROPPED, f"Invalid close code: {last_word.data}"
        else:
            self.close(last_word.data or Close.NORMAL, last_word.extra or "")
            self.close_code, self.close_reason = last_word.data or Close.NO_CODE, last_word.extra or ""

    async def _linger(self) -> None:
        """The peer may be halfway through a refused message. Closing now would reset away our reason."""
        if self._transport.can_write_eof() and not self._transport.is_closing():  # TLS lingers by itself
            with suppress(OSError):
                self._transport.write_eof()
            self._hung_up = asyncio.Event()
            await self._hung_up.wait()  # or until `close` aborts it

    # Writing

    def write(self, messages: list[bytes]) -> None:
        if self._said_goodbye or self._transport.is_closing():
            return
        self._is_idle = False
        parts: list[bytes] = []
        if self._is_mqtt:
            for message in messages if len(messages) == 1 else grouped(messages):
                parts += _frame_header(_BINARY, len(message)), message
        else:
            for message in messages:
                parts += _frame_header(_BINARY if type(message) is Binary else _TEXT, len(message)), message
                self._json_bytes_sent += len(message)
        self._transport.write(b"".join(parts))

    async def drain(self) -> None:
        await self._request.writer.drain()
        if self._transport.is_closing():
            raise ConnectionResetError

    def ping_if_idle(self) -> None:
        if self._is_idle and self._is_writable:
            self._transport.write(_frame_header(WSMsgType.PING, 0))
        self._is_idle = True

    def _say_goodbye(self, code: int, reason: str) -> None:
        text = reason.encode(errors="replace")[:_MAX_CLOSE_REASON_BYTES].decode(errors="ignore").encode()
        self._transport.write(_frame_header(WSMsgType.CLOSE, 2 + len(text)) + code.to_bytes(2) + text)


def _forget_http(request: web.Request, response: web.StreamResponse) -> None:
    """No other request can follow, and what aiohttp keeps for one is a sixth of an idle client's memory."""
    protocol: Any = request.protocol
    protocol.keep_alive(False)
    protocol._parser, protocol._messages = None, ()
    response.headers.clear()


def offered_subprotocols(request: web.Request) -> list[str]:
    # aiohttp would look at the first header line only.
    lines = request.headers.getall(hdrs.SEC_WEBSOCKET_PROTOCOL, [])
    return [name.strip() for line in lines for name in line.split(",")]


def offered_mqtt_subprotocol(request: web.Request) -> str | None:
    return next((name for name in offered_subprotocols(request) if name in MQTT_SUBPROTOCOLS), None)


@lru_cache(1024)
def _frame_header(opcode: int, size: int) -> bytes:
    """Of a final, unmasked frame (RFC 6455, section 5.2)."""
    if size < 126:
        return bytes((0x80 | opcode, size))
    if size < 2**16:
        return struct.pack("!BBH", 0x80 | opcode, 126, size)
    return struct.pack("!BBQ", 0x80 | opcode, 127, size)
