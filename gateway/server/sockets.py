"""A WebSocket and a TCP stream, behind the one interface that connections read from and write to."""

import asyncio
import struct
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import lru_cache

from aiohttp import WSMsgType, hdrs, web

from gateway.agents.connection import Close
from gateway.agents.web_connection import Binary

MQTT_SUBPROTOCOLS = ("mqtt", "mqttv3.1")
READ_BYTES = 64 * 1024

# After our goodbye we read on for a while. Closing on unread input would reset the connection, and the
# client would lose the very packet that tells it why.
_LINGER_SECONDS = 3
# Small packets share a WebSocket message up to this size, which a microcontroller can still buffer.
_MQTT_MESSAGE_BYTES = 1024
_MAX_CLOSE_REASON_BYTES = 123
_BINARY, _TEXT = WSMsgType.BINARY, WSMsgType.TEXT


class BaseSocket(ABC):
    transport_name: str

    def __init__(self, transport: asyncio.Transport) -> None:
        self.peer = str((transport.get_extra_info("peername") or ["?"])[0])
        self.close_code = Close.DROPPED
        self.close_reason = ""
        self._transport = transport
        self._said_goodbye = False
        self._deadline: asyncio.TimerHandle | None = None

    @abstractmethod
    async def receive(self) -> str | bytes | None:
        """The next input, or None once there will be no more."""

    @abstractmethod
    def write(self, messages: list[bytes]) -> None: ...

    @abstractmethod
    async def drain(self) -> None: ...

    @abstractmethod
    def _say_goodbye(self, code: int, reason: str) -> None: ...

    def ping_if_idle(self) -> None:  # noqa: B027 (plain TCP has no ping)
        """Keep proxies from timing out. No answer is expected: some firmware sends none."""

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    def close(self, code: int, reason: str) -> None:
        if self._is_writable:
            self._say_goodbye(code, reason)
            self._said_goodbye = True
            self.close_code, self.close_reason = code, reason
            self._abort_soon()

    def abort(self, reason: str) -> None:
        self.close_reason = self.close_reason or reason
        self._transport.abort()

    async def read_to_end(self) -> None:
        while await self.receive() is not None:
            pass

    def release(self) -> None:
        """Nobody reads any more. What is still unsent gets a moment to leave."""
        if self._deadline:
            self._deadline.cancel()
        if self.unsent_bytes:
            self._abort_soon()
        self._transport.close()

    @property
    def _is_writable(self) -> bool:
        return not self._said_goodbye and not self._transport.is_closing()

    def _abort_soon(self) -> None:
        self._deadline = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._transport.abort)


class PatientReader(asyncio.StreamReader):
    """asyncio's own discards what it has buffered when the connection is reset, a DISCONNECT perhaps."""

    def set_exception(self, exc: BaseException) -> None:
        self.feed_eof()


class TcpSocket(BaseSocket):
    transport_name = "TCP"

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(writer.transport)  # type: ignore[arg-type]  # a socket's transport also reads
        self._reader = reader
        self._writer = writer

    async def receive(self) -> bytes | None:
        return await self._reader.read(READ_BYTES) or None

    def write(self, messages: list[bytes]) -> None:
        if self._is_writable:
            self._transport.write(b"".join(messages))

    async def drain(self) -> None:
        await self._writer.drain()

    def _say_goodbye(self, code: int, reason: str) -> None:
        if self._transport.can_write_eof():
            with suppress(OSError):
                self._transport.write_eof()
        else:
            self._transport.close()  # TLS has a goodbye of its own


class WebSocket(BaseSocket):
    """aiohttp does the handshake and the reading. Writing is ours, because its own is one await a message."""

    transport_name = "WebSocket"

    def __init__(self, request: web.Request, response: web.WebSocketResponse, is_mqtt: bool) -> None:
        if request.transport is None:
            raise ConnectionResetError
        super().__init__(request.transport)
        self.peer = request.remote or self.peer  # which a trusted proxy may have named
        assert response._reader
        self.response = response
        self._inbox = response._reader
        self._request = request
        self._is_mqtt = is_mqtt
        self._is_idle = False

    @classmethod
    async def accept(cls, request: web.Request, max_bytes: int, *, is_mqtt: bool) -> "WebSocket":
        # aiohttp's limit is exclusive. The slack lets an MQTT packet just over ours get its reason code.
        limit = max_bytes + (READ_BYTES if is_mqtt else 1)
        response = web.WebSocketResponse(compress=False, autoclose=False, max_msg_size=limit)
        if is_mqtt and (subprotocol := offered_mqtt_subprotocol(request)):
            response.headers[hdrs.SEC_WEBSOCKET_PROTOCOL] = subprotocol
        await response.prepare(request)
        return cls(request, response, is_mqtt)

    async def receive(self) -> str | bytes | None:
        try:
            message = await self.response.receive()
        except OSError:  # while answering a ping
            return None
        if message.type is _BINARY or message.type is _TEXT:
            data: str | bytes = message.data
            if self._is_mqtt and self._inbox._buffer and isinstance(data, bytes):
                return await self._with_those_behind(data)
            return data
        if message.type is WSMsgType.CLOSE and not self._said_goodbye:
            self.close(message.data or Close.NORMAL, message.extra or "")
            self.close_code, self.close_reason = message.data or Close.NO_CODE, message.extra or ""
        elif message.type is WSMsgType.ERROR and not self._said_goodbye:
            self.close_reason = str(message.data)
        return None

    async def _with_those_behind(self, data: bytes) -> bytes:
        """MQTT is one stream, so all that has arrived is taken at once. aiohttp has no public way to ask."""
        inbox, parts = self._inbox, [data]
        while inbox._buffer and inbox._buffer[0][0].type is _BINARY:
            parts.append((await inbox.read()).data)
        return b"".join(parts)

    def write(self, messages: list[bytes]) -> None:
        if self._said_goodbye or self._transport.is_closing():
            return
        self._is_idle = False
        parts: list[bytes] = []
        if self._is_mqtt:
            for message in messages if len(messages) == 1 else _grouped(messages):
                parts += _frame_header(_BINARY, len(message)), message
        else:
            for message in messages:
                parts += _frame_header(_BINARY if type(message) is Binary else _TEXT, len(message)), message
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


def offered_subprotocols(request: web.Request) -> list[str]:
    # aiohttp would look at the first header line only.
    lines = request.headers.getall(hdrs.SEC_WEBSOCKET_PROTOCOL, [])
    return [name.strip() for line in lines for name in line.split(",")]


def offered_mqtt_subprotocol(request: web.Request) -> str | None:
    return next((name for name in offered_subprotocols(request) if name in MQTT_SUBPROTOCOLS), None)


def _grouped(packets: list[bytes]) -> list[bytes]:
    """Whole packets only: some clients cannot join one that is split over two messages."""
    count = max(_MQTT_MESSAGE_BYTES // max(map(len, packets)), 1)
    return [b"".join(packets[start : start + count]) for start in range(0, len(packets), count)]


@lru_cache(1024)
def _frame_header(opcode: int, size: int) -> bytes:
    """Of a final, unmasked frame (RFC 6455, section 5.2)."""
    if size < 126:
        return bytes((0x80 | opcode, size))
    if size < 2**16:
        return struct.pack("!BBH", 0x80 | opcode, 126, size)
    return struct.pack("!BBQ", 0x80 | opcode, 127, size)
