"""What aiohttp's WebSocket parser does not check: that frames are masked, and a limit that can change."""

from collections.abc import Callable

from aiohttp import WebSocketError, WSCloseCode

_FIN = _MASKED = 0x80
_IS_CONTROL = 0x08


class FrameHeaders:
    """Steps from each frame's header to the next (RFC 6455, section 5.2), and reads no payload."""

    __slots__ = ("_cut_header", "_message_bytes", "_unread", "error", "max_bytes")

    def __init__(self) -> None:
        self.error: WebSocketError | None = None
        self.max_bytes: Callable[[], int] | None = None  # of a message, if less than the parser allows
        self._unread = 0  # of the frame that the last input ended in
        self._cut_header = b""
        self._message_bytes = 0

    def check(self, data: bytes) -> bytes:
        """Gives the input, up to the first frame that is refused. Then `error` says why."""
        joined = self._cut_header + data
        at, end = self._unread, len(joined)
        self._cut_header = b""
        try:
            while at < end:
                size, header = joined[at + 1] - _MASKED, 6
                if size < 0:  # section 5.1
                    raise WebSocketError(WSCloseCode.PROTOCOL_ERROR, "A client must mask its frames")
                if size == 126:
                    size, header = joined[at + 2] << 8 | joined[at + 3], 8
                elif size == 127:
                    size, header = int.from_bytes(joined[at + 2 : at + 9]) << 8 | joined[at + 9], 14
                if self.max_bytes and not joined[at] & _IS_CONTROL:
                    self._count(size, self.max_bytes(), is_last=joined[at] >= _FIN)
                at += header + size
        except IndexError:
            self._cut_header, at = joined[at:], end
        except WebSocketError as error:
            self.error = error
            return joined[end - len(data) : at]
        self._unread = at - end
        return data

    def _count(self, size: int, limit: int, *, is_last: bool) -> None:
        size += self._message_bytes
        if size > limit:
            raise WebSocketError(WSCloseCode.MESSAGE_TOO_BIG, f"Message size {size} exceeds limit {limit}")
        self._message_bytes = 0 if is_last else size
