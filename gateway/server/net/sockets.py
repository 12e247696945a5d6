"""The one interface that connections read from and write to, and plain TCP behind it.

Input waits in an inbox. During the login a task takes it from there with `receive`. After that a plain
function handles it (`read_with`), because waking a task costs as much as storing a reading. The handlers of
all sockets run together, after the loop's reads: between system calls, Python runs on cold caches.
"""

import asyncio
import contextvars
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import structlog

from gateway.agents.connection import Close
from gateway.server.net.acceptor import switch_protocol

Input = str | bytes
# What a handler gives if it cannot finish at once. It is awaited before the socket's next input.
Continuation = Callable[[], Awaitable[None]]
Handler = Callable[[Input], Continuation | None]

# After sending our close we read on for a while. Closing on unread input would reset the connection, and the
# client would lose the very packet that tells it why.
_LINGER_SECONDS = 3
_READ_AHEAD_BYTES = 256 * 1024
_BYTES_PER_INPUT = 100
_NEW_CONNECTIONS_PER_TURN = 100
# After this much of one client's input, other clients and its own async calls get a turn of the loop.
_TURN_BYTES = 16 * 1024
_TURN_MESSAGES = 100
_TURN_SECONDS = 0.005

log = structlog.get_logger()


async def throttle_new_connection() -> None:
    """A fleet that reconnects at once would otherwise stall others for seconds."""
    loop = asyncio.get_running_loop()
    slots = _new_connection_slots(loop)
    await slots.acquire()
    loop.call_soon(slots.release)


@lru_cache(1)
def _new_connection_slots(_: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_NEW_CONNECTIONS_PER_TURN)


class _ReadyQueue:
    """The sockets of one event loop that have both a handler and input for it."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.sockets: list[BaseSocket] = []

    def run(self) -> None:
        sockets, self.sockets = self.sockets, []
        for socket in sockets:
            socket.handle_inbox()


_ready_queue = lru_cache(1)(_ReadyQueue)


class BaseSocket(asyncio.Protocol, ABC):
    """Becomes the protocol of its transport."""

    transport_name: str

    def __init__(self, transport: asyncio.Transport, *, is_mqtt: bool) -> None:
        self.is_mqtt = is_mqtt
        self.peer = str((transport.get_extra_info("peername") or ["?"])[0])
        self.close_code = Close.DROPPED
        self.close_reason = ""
        self._transport = transport
        self._sent_close = False
        self._deadline: asyncio.TimerHandle | None = None
        self._drained: asyncio.Event | None = None  # while the transport's buffer is full

        self._inbox: list[Input] = []  # not a deque: even an empty one takes 760 bytes
        self._inbox_bytes = 0
        self._is_paused = False
        self._has_ended = False
        self._is_new = True  # until its first input, or its handler
        self._reader: asyncio.Future[Continuation | None] | None = None  # while the reading task waits
        self._handler: Handler | None = None  # while that task waits in `read_with`
        self._context: contextvars.Context  # that task's
        self._ready = _ready_queue(asyncio.get_running_loop())
        switch_protocol(transport, self)

    @abstractmethod
    def write(self, messages: list[bytes]) -> int:
        """Gives `unsent_bytes`."""

    @abstractmethod
    def _send_close(self, code: int, reason: str) -> None: ...

    def ping_if_idle(self) -> None:
        """Keep proxies from timing out. No answer is expected: some firmware sends none."""

    def get_extra_info(self, name: str) -> Any:
        return self._transport.get_extra_info(name)

    def connection_lost(self, exc: Exception | None) -> None:
        self.input_ended()
        self.resume_writing()

    # Waiting for a slow client

    def pause_writing(self) -> None:
        self._drained = asyncio.Event()

    def resume_writing(self) -> None:
        drained, self._drained = self._drained, None
        if drained:
            drained.set()

    async def drain(self) -> None:
        await (self._drained.wait() if self._drained else asyncio.sleep(0))
        if self._transport.is_closing():
            raise ConnectionResetError

    # Reading

    async def receive(self) -> Input | None:
        """The next input, or None once there will be no more."""
        while not self._inbox:
            if self._has_ended:
                await self._on_input_finished()
                return None
            await self._wait()
        if self._is_new:
            self._is_new = False
            await throttle_new_connection()
        data = self._inbox.pop(0)
        self._inbox_bytes -= len(data) + _BYTES_PER_INPUT
        self._resume_reading()
        return data

    async def read_with(self, handler: Handler) -> None:
        """Give each input to `handler`, in the calling task's context, until there is no more."""
        self._context, self._is_new = contextvars.copy_context(), False
        try:
            while self._inbox or not self._has_ended:
                self._handler = handler
                if self._inbox:
                    self._schedule()
                if continuation := await self._wait():
                    await continuation()
        finally:
            self._handler = None
            del self._context  # which refers back to this socket
        await self._on_input_finished()

    async def read_to_end(self) -> None:
        await self.read_with(lambda _: None)

    def input_arrived(self, data: Input) -> None:
        if self._handler is None:
            self._wake_reader()
        elif not self._inbox:
            if self._ready.sockets:
                self._ready.sockets.append(self)
            else:
                self._schedule()
        if len(data) > _TURN_BYTES and self.is_mqtt:  # a stream, which may be cut anywhere
            pieces = [data[at : at + _TURN_BYTES] for at in range(0, len(data), _TURN_BYTES)]
            self._inbox += pieces
            self._inbox_bytes += len(data) + _BYTES_PER_INPUT * len(pieces)
        else:
            self._inbox.append(data)
            self._inbox_bytes += len(data) + _BYTES_PER_INPUT
        if self._inbox_bytes > _READ_AHEAD_BYTES and not (self._is_paused or self._transport.is_closing()):
            self._is_paused = True
            self._transport.pause_reading()

    def input_ended(self) -> None:
        """What has arrived is still read. It may hold a DISCONNECT."""
        self._has_ended = True
        if not self._inbox:
            self._wake_reader()

    def handle_inbox(self) -> None:
        """One turn's worth."""
        if (handler := self._handler) is None:  # the reading task was cancelled
            return
        inbox, count, size, continuation = self._inbox, 0, 0, None
        deadline = time.monotonic() + _TURN_SECONDS if len(inbox) > 1 else 0
        for data in inbox:
            count += 1
            size += len(data)
            try:
                continuation = self._context.run(handler, data)
            except Exception:
                log.exception("connection_failed", peer=self.peer)
                self.abort("an internal error")
            if continuation or (
                deadline and (size >= _TURN_BYTES or count == _TURN_MESSAGES or time.monotonic() >= deadline)
            ):
                break
        del inbox[:count]
        self._inbox_bytes -= size + count * _BYTES_PER_INPUT
        if continuation or (self._has_ended and not inbox):
            self._wake_reader(continuation)
        elif inbox:
            self._schedule()
        if self._is_paused:
            self._resume_reading()

    async def _on_input_finished(self) -> None:
        """The reading task has reached the end of the input."""

    def _schedule(self) -> None:
        if not self._ready.sockets:
            self._ready.loop.call_soon(self._ready.run)
        self._ready.sockets.append(self)

    def _resume_reading(self) -> None:
        if self._is_paused and self._inbox_bytes <= _READ_AHEAD_BYTES and not self._transport.is_closing():
            self._is_paused = False
            self._transport.resume_reading()

    def _wait(self) -> asyncio.Future[Continuation | None]:
        self._reader = self._ready.loop.create_future()
        return self._reader

    def _wake_reader(self, continuation: Continuation | None = None) -> None:
        reader, self._reader, self._handler = self._reader, None, None
        if reader and not reader.done():
            reader.set_result(continuation)

    # Closing

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    def close(self, code: int, reason: str) -> None:
        if self._is_writable:
            self._send_close(code, reason)
            self._sent_close = True
            self.close_code, self.close_reason = code, reason
            self._abort_soon()

    def abort(self, reason: str) -> None:
        self.close_reason = self.close_reason or reason
        self._transport.abort()

    def release(self) -> None:
        """Nobody reads any more. What is still unsent gets a moment to leave."""
        if self._deadline:
            self._deadline.cancel()
        if self.unsent_bytes:
            self._abort_soon()
        self._transport.close()

    @property
    def _is_writable(self) -> bool:
        return not self._sent_close and not self._transport.is_closing()

    def _abort_soon(self) -> None:
        context = contextvars.Context()  # the caller's refers back to this socket
        self._deadline = self._ready.loop.call_later(_LINGER_SECONDS, self._transport.abort, context=context)


class TcpSocket(BaseSocket):
    transport_name = "TCP"

    def __init__(self, transport: asyncio.Transport) -> None:
        super().__init__(transport, is_mqtt=True)

    data_received = BaseSocket.input_arrived

    def eof_received(self) -> bool:
        self.input_ended()
        return self._transport.can_write_eof()  # stay open for the answers, as only TLS cannot

    def write(self, messages: list[bytes]) -> int:
        if not (self._sent_close or self._transport.is_closing()):
            self._transport.write(b"".join(messages))
        return self._transport.get_write_buffer_size()

    def _send_close(self, code: int, reason: str) -> None:
        if self._transport.can_write_eof():
            with suppress(OSError):
                self._transport.write_eof()
        else:
            self._transport.close()  # which sends TLS's close_notify


class TcpProtocol(asyncio.Protocol):
    """Calls `serve` with the socket of a new connection."""

    def __init__(self, serve: Callable[[TcpSocket], object]) -> None:
        self._serve = serve

    def connection_made(self, transport: Any) -> None:
        self._serve(TcpSocket(transport))
