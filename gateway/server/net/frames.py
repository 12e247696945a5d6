"""WebSocket frames (RFC 6455, section 5), with no extensions and no I/O."""

import struct
from functools import lru_cache
from typing import Protocol

from aiohttp import WebSocketError, WSCloseCode

from gateway.server.net.aiohttp_private import unmask

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10

_FIN = _MASKED = 0x80
_MAX_CONTROL_BYTES = 125
# The first bytes that a frame may have. No reserved bit is set, and a control frame is never fragmented.
_CONTROL = {_FIN | CLOSE, _FIN | PING, _FIN | PONG}
_BETWEEN_MESSAGES = _CONTROL | {TEXT, BINARY, _FIN | TEXT, _FIN | BINARY}
_WITHIN_MESSAGE = _CONTROL | {CONTINUATION, _FIN | CONTINUATION}
_CLOSE_CODES = (range(1000, 1004), range(1007, 1015), range(3000, 5000))  # section 7.4


class Listener(Protocol):
    is_mqtt: bool

    def max_message_bytes(self) -> int:
        """Never less than the reader's own limit, under which it need not ask."""

    def input_arrived(self, data: str | bytes) -> None: ...

    def ping_arrived(self, payload: bytes) -> None: ...

    def close_arrived(self, code: int | None, reason: str) -> None: ...

    def input_failed(self, error: WebSocketError) -> None: ...


class FrameReader:
    """Turns a client's bytes into calls of its listener. It ignores all that follows a close or an error."""

    __slots__ = ("_allowed", "_expected", "_fragments", "_joined", "_limit", "_listener", "_opcode", "_rest")

    def __init__(self, listener: Listener, limit: int) -> None:
        self._listener = listener
        self._limit = limit
        self._expected: set[int] | None = _BETWEEN_MESSAGES  # None once it has finished
        self._rest = b""  # the start of a frame
        # MQTT is a byte stream, so frames that start with this byte are joined with others of their read.
        self._joined = _FIN | BINARY if listener.is_mqtt else -1
        # Of a message that is not yet complete:
        self._fragments: bytearray | None = None
        self._opcode = CONTINUATION
        self._allowed = 0  # the size that has already passed the check

    def feed_data(self, received: bytes) -> None:
        data, self._rest = self._rest + received, b""
        buffer, at, end = bytearray(data), 0, len(data)
        stream: list[bytearray] = []
        error = None
        try:
            while at + 1 < end and self._expected:
                first, size, start = data[at], data[at + 1] - _MASKED, at + 6
                if first not in self._expected:
                    raise _protocol_error(f"A frame cannot start with 0x{first:02x} here")
                if size < 0:  # section 5.1
                    raise _protocol_error("A client must mask its frames")
                if size > _MAX_CONTROL_BYTES:
                    if first in _CONTROL:
                        raise _protocol_error(f"A control frame has at most {_MAX_CONTROL_BYTES} bytes")
                    start += 2 if size == 126 else 8
                    if start > end:
                        break
                    size = int.from_bytes(data[at + 2 : start - 4])
                if (size > self._limit or self._fragments) and first not in _CONTROL:
                    self._check_size(size)
                if (stop := start + size) > end:
                    if end - start > _MAX_CONTROL_BYTES:
                        self._take_part(data, first, start, size)
                        at = end
                    break
                at, payload = stop, buffer[start:stop]
                unmask(data[start - 4 : start], payload)
                if first == self._joined:
                    stream.append(payload)
                    continue
                if stream:
                    self._listener.input_arrived(b"".join(stream))
                    stream.clear()
                self._on_frame(first, payload)
        except UnicodeDecodeError:
            error = WebSocketError(WSCloseCode.INVALID_TEXT, "Invalid UTF-8 text message")
        except WebSocketError as refusal:
            error = refusal.with_traceback(None)
        if stream:
            self._listener.input_arrived(b"".join(stream))
        if error:
            self._expected = self._fragments = None
            self._listener.input_failed(error)
        elif at < end and self._expected:
            self._rest = data[at:]

    def _check_size(self, frame_bytes: int) -> None:
        size = len(self._fragments or b"") + frame_bytes
        if size > self._allowed and size > (limit := self._listener.max_message_bytes()):
            raise WebSocketError(WSCloseCode.MESSAGE_TOO_BIG, f"Message size {size} exceeds limit {limit}")

    def _take_part(self, data: bytes, first: int, start: int, size: int) -> None:
        """Treat a long frame that the input ends in as two fragments, so that it is never read twice."""
        mask, taken = data[start - 4 : start], (len(data) - start) // 4 * 4  # the mask stays aligned
        self._allowed = len(self._fragments or b"") + size
        unmask(mask, payload := bytearray(memoryview(data)[start : start + taken]))
        self._on_frame(first & ~_FIN, payload)
        header = struct.pack("!BBQ", first & _FIN | CONTINUATION, _MASKED | 127, size - taken)
        self._rest = header + mask + data[start + taken :]

    def _on_frame(self, first: int, payload: bytearray) -> None:
        if first == _FIN | TEXT:
            self._listener.input_arrived(payload.decode())
        elif first == _FIN | BINARY:
            self._listener.input_arrived(bytes(payload))
        elif first == _FIN | PING:
            self._listener.ping_arrived(bytes(payload))
        elif first == _FIN | CLOSE:
            code = int.from_bytes(payload[:2]) if payload else None
            if code is not None and not any(code in allowed for allowed in _CLOSE_CODES):
                raise _protocol_error(f"Invalid close code: {code}")
            self._expected = None
            self._listener.close_arrived(code, payload[2:].decode())
        elif first in (TEXT, BINARY):  # a first fragment
            self._opcode, self._fragments, self._expected = first, payload, _WITHIN_MESSAGE
        elif first != _FIN | PONG and self._fragments is not None:
            self._fragments += payload
            if first & _FIN:
                whole, self._fragments = self._fragments, None
                self._expected, self._allowed = _BETWEEN_MESSAGES, 0
                self._on_frame(_FIN | self._opcode, whole)


def _protocol_error(message: str) -> WebSocketError:
    return WebSocketError(WSCloseCode.PROTOCOL_ERROR, message)


@lru_cache(1024)
def frame_header(opcode: int, size: int) -> bytes:
    """Of a final, unmasked frame."""
    if size < 126:
        return bytes((_FIN | opcode, size))
    if size < 2**16:
        return struct.pack("!BBH", _FIN | opcode, 126, size)
    return struct.pack("!BBQ", _FIN | opcode, 127, size)
