"""A WebSocket. aiohttp reads the request, and then the connection is ours, to save time and memory."""

import asyncio
import base64
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from aiohttp import WebSocketError, hdrs, web

from gateway.agents.connection import Close
from gateway.agents.connections.web import Binary
from gateway.errors import BadRequest
from gateway.limits import MIB
from gateway.mqtt import grouped
from gateway.server.net.aiohttp_private import detach
from gateway.server.net.frames import BINARY, CLOSE, PING, PONG, TEXT, FrameReader, frame_header
from gateway.server.net.proxies import header_values
from gateway.server.net.sockets import BaseSocket, throttle_new_connection

MQTT_SUBPROTOCOLS = ("mqtt", "mqttv3.1")

# A client that sets the state sends all of it back, however large its live part has grown.
MAY_SET_STATE = web.RequestKey("may_set_state", bool)
MAX_RETURNED_BYTES = 256 * MIB
_REENCODING_GROWTH = 2  # its JSON may have spaces and escapes that ours has not

_MQTT_SLACK_BYTES = 64 * 1024  # lets an MQTT packet just over our limit get its reason code
_MAX_CLOSE_REASON_BYTES = 123
_MAX_UNSENT_FOR_PONG = 1024 * 1024
_HANDSHAKE_KEY = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455, section 1.3
_VERSIONS = ("13", "8", "7")
_CLIENT_KEY = re.compile(r"[A-Za-z0-9+/]{22}==")  # 16 bytes
_SWITCHING = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"


class WebSocket(BaseSocket):
    transport_name = "WebSocket"

    def __init__(self, request: web.Request, limit: int, is_mqtt: bool) -> None:
        if (transport := request.transport) is None or transport.is_closing():
            raise ConnectionResetError
        answer = _handshake(request, is_mqtt)
        super().__init__(transport, is_mqtt=is_mqtt)
        self.peer = request.remote or self.peer  # which a trusted proxy may have named
        self._is_idle = False
        self._ending: tuple[int | None, str] | WebSocketError | None = None  # the client's close, or fault
        self._hung_up: asyncio.Event | None = None  # while lingering
        self._limit = limit
        self._json_bytes_sent = 0
        self._state_bytes: Callable[[], int] | None = None
        if not is_mqtt and request.get(MAY_SET_STATE):
            # All that a node which only relays can know.
            self.allow_returned_state(lambda: self._json_bytes_sent)
        self._frames = FrameReader(self, limit)
        if request.protocol.writing_paused:
            self.pause_writing()
        transport.write(answer)
        if early := detach(request, transport):
            self.data_received(early)

    @classmethod
    async def accept(cls, request: web.Request, max_bytes: int, *, is_mqtt: bool) -> Self:
        """After this, the request's handler returns `Detached()`, and need not wait for the socket to end."""
        await throttle_new_connection()
        return cls(request, max_bytes + (_MQTT_SLACK_BYTES if is_mqtt else 0), is_mqtt)

    def data_received(self, data: bytes) -> None:
        self._frames.feed_data(data)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        del self._frames  # which refers back to this socket
        if self._hung_up:
            self._hung_up.set()

    def allow_returned_state(self, state_bytes: Callable[[], int]) -> None:
        """Let a message pass the limit by the state that it may hold. Only with `MAY_SET_STATE`."""
        self._state_bytes = state_bytes

    def release(self) -> None:
        self._state_bytes = None  # which refers back to this socket
        super().release()

    # As the FrameReader's listener

    def max_message_bytes(self) -> int:
        returned = _REENCODING_GROWTH * self._state_bytes() if self._state_bytes else 0
        return self._limit + min(returned, MAX_RETURNED_BYTES)

    def ping_arrived(self, payload: bytes) -> None:
        if self._is_writable and self.unsent_bytes < _MAX_UNSENT_FOR_PONG:
            self._transport.write(frame_header(PONG, len(payload)) + payload)

    def close_arrived(self, code: int | None, reason: str) -> None:
        self._ending = code, reason
        self.input_ended()

    def input_failed(self, error: WebSocketError) -> None:
        self._ending = error
        self.input_ended()

    async def _on_input_finished(self) -> None:
        ending, self._ending = self._ending, None
        if ending is None or self._sent_close:
            return
        if isinstance(ending, WebSocketError):
            self.close(ending.code, "")
            self.close_code, self.close_reason = Close.DROPPED, str(ending)
            await self._linger()
        else:
            code, reason = ending
            self.close(code or Close.NORMAL, reason)
            self.close_code, self.close_reason = code or Close.NO_CODE, reason

    async def _linger(self) -> None:
        """The peer may be halfway through a refused message. Closing now would reset away our reason."""
        if self._transport.can_write_eof() and not self._transport.is_closing():  # TLS lingers by itself
            with suppress(OSError):
                self._transport.write_eof()
            self._hung_up = asyncio.Event()
            await self._hung_up.wait()  # or until `close` aborts it

    # Writing

    def write(self, messages: list[bytes]) -> int:
        if self._sent_close or self._transport.is_closing():
            return self.unsent_bytes
        self._is_idle = False
        parts: list[bytes] = []
        if self.is_mqtt:
            for message in messages if len(messages) == 1 else grouped(messages):
                parts += frame_header(BINARY, len(message)), message
        else:
            for message in messages:
                parts += frame_header(BINARY if type(message) is Binary else TEXT, len(message)), message
                self._json_bytes_sent += len(message)
        self._transport.write(b"".join(parts))
        return self._transport.get_write_buffer_size()

    def ping_if_idle(self) -> None:
        if self._is_idle and self._is_writable:
            self._transport.write(frame_header(PING, 0))
        self._is_idle = True

    def _send_close(self, code: int, reason: str) -> None:
        text = reason.encode(errors="replace")[:_MAX_CLOSE_REASON_BYTES].decode(errors="ignore").encode()
        self._transport.write(frame_header(CLOSE, 2 + len(text)) + code.to_bytes(2) + text)


def _handshake(request: web.Request, is_mqtt: bool) -> bytes:
    """The answer to a client's handshake (RFC 6455, section 4.2)."""
    key = request.headers.get(hdrs.SEC_WEBSOCKET_KEY, "")
    if not (
        "upgrade" in map(str.lower, header_values(request, hdrs.CONNECTION))
        and request.headers.get(hdrs.SEC_WEBSOCKET_VERSION) in _VERSIONS
        and _CLIENT_KEY.fullmatch(key)
    ):
        raise BadRequest("This is not a valid WebSocket handshake")
    digest = hashlib.sha1(key.encode() + _HANDSHAKE_KEY).digest()
    answer = b"%sSec-WebSocket-Accept: %s\r\n" % (_SWITCHING, base64.b64encode(digest))
    if is_mqtt and (subprotocol := offered_mqtt_subprotocol(request)):
        answer += b"Sec-WebSocket-Protocol: %s\r\n" % subprotocol.encode()
    return answer + b"\r\n"


def offered_mqtt_subprotocol(request: web.Request) -> str | None:
    for name in header_values(request, hdrs.SEC_WEBSOCKET_PROTOCOL):
        if name in MQTT_SUBPROTOCOLS:
            return name
    return None
