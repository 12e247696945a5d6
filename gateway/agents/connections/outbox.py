"""Everything on its way to one client.

This is where an acknowledgement waits for its commit. It is also where messages are gathered, so that
a socket is written to once in a turn of the event loop, or once in a commit.
"""

import asyncio
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from gateway.counters import Counters
from gateway.storage import Database

# Past this, deliveries and state frames wait for the client to catch up.
CONGESTION_BYTES = 512 * 1024
_CLOSE_WAIT_SECONDS = 3  # within the time that a stop may take


class Socket(Protocol):
    peer: str
    transport_name: str

    @property
    def unsent_bytes(self) -> int: ...

    def write(self, messages: list[bytes]) -> int:
        """Gives `unsent_bytes`."""

    async def drain(self) -> None:
        """Wait until most of what was written has left."""

    def close(self, code: int, reason: str) -> None: ...

    def abort(self, reason: str) -> None: ...


class _Held(Struct, gc=False):
    """What waits for one commit."""

    ticket: int
    messages: list[bytes]
    acknowledgements: int = 0


class Outbox:
    def __init__(
        self,
        socket: Socket,
        database: Database,
        counters: Counters,
        max_bytes: int,
        on_drained: Callable[[], None],
    ) -> None:
        self.socket = socket
        self.closed = False
        self.congested = False
        self.acknowledgements_waiting = 0

        self._database = database
        self._counters = counters
        self._max_bytes = max_bytes
        self._on_drained = on_drained
        self._ready: list[bytes] = []
        self._held: list[_Held] = []  # at most two: the commit that runs, and the next
        self._barrier: _Held | None = None  # a plain `send` may not overtake this
        self._bytes = 0  # ready, held, and in the socket when last seen
        self._in_socket = 0
        self._largest = 0  # of the messages since it last caught up: one state may pass the limit by itself
        self._has_written = False
        self._draining: asyncio.Task[None] | None = None
        self._closing: tuple[int, str] | None = None
        self._last_message = b""

    def send(self, data: bytes) -> None:
        """Send in order with `send_after_commit`."""
        self._bytes += len(data)
        if (self._bytes >= CONGESTION_BYTES or self.closed) and not self._admit(data):
            return
        if self._barrier:
            self._barrier.messages.append(data)
        elif self._ready:
            self._ready.append(data)
        else:
            self._make_ready(data)

    def send_after_commit(self, data: bytes) -> None:
        self.acknowledge(data, 0)

    def wait_for_commit(self) -> None:
        """Hold each later `send` behind the changes made so far."""
        database = self._database
        if not self.closed and database.ticket > database.committed:
            if not self._held or self._held[-1].ticket != database.ticket:
                self._held.append(_Held(database.ticket, []))
                database.after_commit(self._flush)
            self._barrier = self._held[-1]

    def acknowledge(self, data: bytes, count: int = 1) -> None:
        """Send `count` acknowledgements after commit. Only data that holds none holds up a later `send`."""
        self._bytes += len(data)
        if (self._bytes >= CONGESTION_BYTES or self.closed) and not self._admit(data):
            return
        database = self._database
        if self._held and (held := self._held[-1]).ticket == database.ticket:
            held.messages.append(data)
        elif database.ticket > database.committed:
            self._held.append(held := _Held(database.ticket, [data]))
            database.after_commit(self._flush)
        else:
            self._make_ready(data)
            return
        if count:
            held.acknowledgements += count
            self.acknowledgements_waiting += count
        else:
            self._barrier = held

    def send_ahead(self, data: bytes) -> None:
        """Send before whatever waits for a commit, except the connection's very first message."""
        if not self._has_written:
            self.send(data)
            return
        self._bytes += len(data)
        if self._admit(data):
            self._make_ready(data)

    def send_last(self, data: bytes) -> None:
        """Send behind what waits for a commit, or in its place if `close` gives up on that."""
        self._last_message = data
        self.acknowledge(data)

    def close(self, code: int, reason: str) -> None:
        """Close the socket behind what was sent before, without waiting long for a failing disk."""
        if self.closed:
            return
        self.closed = True
        self._closing = (code, reason)
        self._flush()
        if self._closing:
            delay = 0 if self._database.moved else _CLOSE_WAIT_SECONDS
            asyncio.get_running_loop().call_later(delay, self.finish_closing)

    def finish_closing(self) -> None:
        """What still waits for a commit is never sent."""
        if closing := self._closing:
            if self._held and self._last_message and self._has_written:
                self.socket.write([self._last_message])
            self.discard()
            self.socket.close(*closing)

    def discard(self) -> None:
        """The socket has gone."""
        self.closed = True
        self._closing = self._barrier = None
        self._on_drained = lambda: None  # the real one refers back to this outbox
        self._ready.clear()
        self._held.clear()

    def _admit(self, data: bytes) -> bool:
        """Whether there is room for what has just been counted."""
        if self.closed:
            return False
        if self._bytes >= CONGESTION_BYTES:
            self._measure()
            self._largest = max(self._largest, len(data))
            if self._bytes - self._largest > self._max_bytes:
                self.discard()
                self.socket.abort("the client does not read what it is sent")
                return False
            self.congested |= self._bytes >= CONGESTION_BYTES
        return True

    def _make_ready(self, data: bytes) -> None:
        if not self._ready:
            asyncio.get_running_loop().call_soon(self._flush)
        self._ready.append(data)

    def _flush(self) -> None:
        """Write what is ready, and what waited for a commit that has now been made."""
        while self._held and self._held[0].ticket <= self._database.committed:
            held = self._held.pop(0)
            self.acknowledgements_waiting -= held.acknowledgements
            if held is self._barrier:
                self._barrier = None
            self._ready += held.messages
        if self._ready:
            messages, self._ready = self._ready, []
            size = sum(map(len, messages))
            self._counters.bytes_sent += size
            self._has_written = True
            in_socket = self.socket.write(messages)
            self._bytes += in_socket - self._in_socket - size
            self._in_socket = in_socket
        if self.closed:
            if not self._held:
                self.finish_closing()
        elif self.congested:
            self._watch_congestion()

    def _measure(self) -> None:
        in_socket = self.socket.unsent_bytes
        self._bytes += in_socket - self._in_socket
        self._in_socket = in_socket

    def _watch_congestion(self) -> None:
        if self._bytes < CONGESTION_BYTES:
            self.congested, self._largest = False, 0
            self._on_drained()
        elif self._in_socket >= CONGESTION_BYTES // 2 and not self._draining:
            self._draining = asyncio.create_task(self._drain())
        # Otherwise most of it waits for a commit, and `_flush` comes back here.

    async def _drain(self) -> None:
        try:
            await self.socket.drain()
        except OSError:
            return  # the reading side sees the loss too, and cleans up
        self._draining = None
        self._measure()
        if not self.closed and self.congested:
            self._watch_congestion()
