"""The one interface that connections read from and write to, and plain TCP behind it.

Input waits in an inbox for the task that reads the socket. Waking a task costs as much as storing a
reading, so while that task has nothing to do, it can have small input handled by a shortcut. That
runs for all sockets together after a round of reads: between system calls, Python runs on cold caches.
"""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import lru_cache
from typing import Any

import structlog

from gateway.agents.connection import Close

Input = str | bytes

# After our goodbye we read on for a while. Closing on unread input would reset the connection, and the
# client would lose the very packet that tells it why.
_LINGER_SECONDS = 3
_READ_AHEAD_BYTES = 256 * 1024
_BYTES_PER_INPUT = 100
_NEWCOMERS_PER_TURN = 100

log = structlog.get_logger()


async def wait_in_line() -> None:
    """For a newcomer. A fleet that returns at once would otherwise hold up everyone else for seconds."""
    async with _line(asyncio.get_running_loop()):
        await asyncio.sleep(0)


@lru_cache(1)
def _line(_: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_NEWCOMERS_PER_TURN)


class _Round:
    """The sockets that have fresh input for their shortcuts."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._sockets: list[BaseSocket] = []

    def add(self, socket: "BaseSocket") -> None:
        if not self._sockets:
            self._loop.call_soon(self._take_shortcuts)
        self._sockets.append(socket)

    def _take_shortcuts(self) -> None:
        sockets, self._sockets = self._sockets, []
        for socket in sockets:
            try:
                socket.take_shortcut()
            except Exception:
                log.exception("connection_failed", peer=socket.peer)
                socket.abort("an internal error")


_round_of = lru_cache(1)(_Round)


class BaseSocket(ABC):
    transport_name: str

    def __init__(self, transport: asyncio.Transport) -> None:
        self.peer = str((transport.get_extra_info("peername") or ["?"])[0])
        self.close_code = Close.DROPPED
        self.close_reason = ""
        self._transport = transport
        self._said_goodbye = False
        self._deadline: asyncio.TimerHandle | None = None

        self._inbox: deque[Input] | None = None  # while idle: even an empty one takes 760 bytes
        self._inbox_bytes = 0
        self._has_ended = False
        self._is_newcomer = True  # until its first input, or its shortcut
        self._reader: asyncio.Future[None] | None = None  # while the reading task waits
        self._shortcut: Callable[[Input], bool] | None = None
        self._context = contextvars.Context()
        self._fresh: Input | None = None  # waits for the shortcut, ahead of the inbox
        self._round = _round_of(asyncio.get_running_loop())

    @abstractmethod
    def write(self, messages: list[bytes]) -> None: ...

    @abstractmethod
    async def drain(self) -> None: ...

    @abstractmethod
    def _say_goodbye(self, code: int, reason: str) -> None: ...

    def ping_if_idle(self) -> None:  # noqa: B027 (plain TCP has no ping)
        """Keep proxies from timing out. No answer is expected: some firmware sends none."""

    def get_extra_info(self, name: str) -> Any:
        return self._transport.get_extra_info(name)

    # Reading

    async def receive(self) -> Input | None:
        """The next input, or None once there will be no more."""
        while not self._inbox:
            self._inbox = None
            if self._has_ended:
                await self._read_all()
                return None
            self._reader = asyncio.get_running_loop().create_future()
            try:
                await self._reader
            finally:
                self._reader = None
        if self._is_newcomer:
            self._is_newcomer = False
            await wait_in_line()
        was_full = self._inbox_bytes > _READ_AHEAD_BYTES
        self._inbox_bytes -= len(self._inbox[0]) + _BYTES_PER_INPUT
        if was_full and self._inbox_bytes <= _READ_AHEAD_BYTES and not self._transport.is_closing():
            self._transport.resume_reading()
        return self._inbox.popleft()

    async def read_to_end(self) -> None:
        while await self.receive() is not None:
            pass

    def set_shortcut(self, handle: Callable[[Input], bool]) -> None:
        """While the calling task waits in `receive`, offer input to `handle`, which says if it took it."""
        self._shortcut, self._context = handle, contextvars.copy_context()
        self._is_newcomer = False

    def queue_input(self, data: Input) -> None:
        self._queue_fresh()
        self._inbox = self._inbox or deque()
        self._inbox.append(data)
        self._inbox_bytes += len(data) + _BYTES_PER_INPUT
        if self._inbox_bytes > _READ_AHEAD_BYTES and not self._transport.is_closing():
            self._transport.pause_reading()  # each time: aiohttp resumes it as it hands a WebSocket over
        self._wake_reader()

    def input_arrived(self, data: Input) -> None:
        if self._reader and self._shortcut and self._fresh is None:
            self._fresh = data
            self._round.add(self)
        else:
            self.queue_input(data)

    def take_shortcut(self) -> None:
        data, self._fresh = self._fresh, None
        if data is not None and not (
            self._reader and self._shortcut and self._context.run(self._shortcut, data)
        ):
            self.queue_input(data)

    def input_ended(self) -> None:
        """What has arrived is still read. It may hold a DISCONNECT."""
        self._queue_fresh()
        self._has_ended = True
        self._wake_reader()

    def _queue_fresh(self) -> None:
        data, self._fresh = self._fresh, None
        if data is not None:
            self.queue_input(data)

    async def _read_all(self) -> None:  # noqa: B027 (only a WebSocket has a close to answer)
        """The reading task has reached the end of the input."""

    def _wake_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader and not reader.done():
            reader.set_result(None)

    # Closing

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

    def release(self) -> None:
        """Nobody reads any more. What is still unsent gets a moment to leave."""
        self._shortcut, self._context = None, contextvars.Context()  # which refer back to this socket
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


class TcpSocket(BaseSocket):
    transport_name = "TCP"

    def __init__(self, transport: asyncio.Transport) -> None:
        super().__init__(transport)
        self.drained: asyncio.Event | None = None  # while the transport's buffer is full

    def write(self, messages: list[bytes]) -> None:
        if self._is_writable:
            self._transport.write(b"".join(messages))

    async def drain(self) -> None:
        await (self.drained.wait() if self.drained else asyncio.sleep(0))
        if self._transport.is_closing():
            raise ConnectionResetError

    def _say_goodbye(self, code: int, reason: str) -> None:
        if self._transport.can_write_eof():
            with suppress(OSError):
                self._transport.write_eof()
        else:
            self._transport.close()  # TLS has a goodbye of its own


class TcpProtocol(asyncio.Protocol):
    """Runs `serve` for one connection."""

    def __init__(self, serve: Callable[[TcpSocket], Coroutine[Any, Any, None]]) -> None:
        self._serve = serve

    def connection_made(self, transport: Any) -> None:
        self._socket = TcpSocket(transport)
        self._task = asyncio.create_task(self._serve(self._socket))

    def data_received(self, data: bytes) -> None:
        self._socket.input_arrived(data)

    def eof_received(self) -> bool:
        self._socket.input_ended()
        return self._socket._transport.can_write_eof()  # stay open for the answers, as only TLS cannot

    def connection_lost(self, exc: Exception | None) -> None:
        self._socket.input_ended()
        self.resume_writing()

    def pause_writing(self) -> None:
        self._socket.drained = asyncio.Event()

    def resume_writing(self) -> None:
        drained, self._socket.drained = self._socket.drained, None
        if drained:
            drained.set()
