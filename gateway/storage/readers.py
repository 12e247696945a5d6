"""Threads for reads. Each kind of read has its own, so that users never crowd out the gateway itself."""

import asyncio
import sqlite3
import sys
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary

from gateway.errors import Unavailable
from gateway.limits import MIB
from gateway.storage.connections import ReadableFile
from gateway.storage.files import log_of
from gateway.storage.reserve import size_of
from gateway.storage.threads import Threads
from gateway.storage.turns import Requester, Shares, Turns

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

LOG_GROWTH_BYTES = 64 * MIB
_PAUSE_SECONDS = 1  # at most: the next write may be far off, or another program may be reading
LANE = Shares(total=3, per_hub=2, per_token=1)
SHORT_CPU_SECONDS = 0.05
SHORT_SECONDS = 2  # for a read that mostly waits for the disk
_POLL_SECONDS = 0.01


class Read(Protocol[T_co]):
    """One attempt, which the event loop can time and interrupt."""

    def run(self) -> T_co:
        """On a thread."""

    def cpu_seconds(self) -> float:
        """So far."""

    def interrupt(self) -> None:
        """Called again and again, until `run` has ended."""


class FunctionRead(Generic[T_co]):
    """Gives a function a connection to itself."""

    def __init__(self, query: Callable[[sqlite3.Connection], T_co], file: ReadableFile) -> None:
        self._query = query
        self._file = file
        self._changing = threading.Lock()  # so that an interrupt cannot reach the connection's next read
        self._connection: sqlite3.Connection | None = None
        self._clock: Callable[[], float] = lambda: 0
        self._started_at = 0.0

    def run(self) -> T_co:
        clock = _clock_of_this_thread()
        self._started_at = clock()
        self._clock = clock
        connection = self._connection = self._file.take_connection()
        try:
            result = self._query(connection)
        except BaseException:
            self._let_go()
            connection.close()
            raise
        self._let_go()
        self._file.give_back(connection)
        return result

    def _let_go(self) -> None:
        with self._changing:
            self._connection = None

    def cpu_seconds(self) -> float:
        return self._clock() - self._started_at

    def interrupt(self) -> None:
        with self._changing:
            if self._connection:
                self._connection.interrupt()


def _clock_of_this_thread() -> Callable[[], float]:
    """Other threads can read it. Where the system has no such clock, all the time that passes counts."""
    if sys.platform == "linux":
        return partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    return time.monotonic


class LogLimit:
    """Pauses reads once the log has grown: SQLite resets it only at a moment when nobody reads it."""

    def __init__(self, path: Path) -> None:
        self._log = log_of(path)
        self._lock = asyncio.Lock()
        self._running = 0
        self._least_bytes = 0  # of the log, since the last pause

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        async with self._lock:
            size = size_of(self._log)
            self._least_bytes = min(self._least_bytes, size)
            if size > self._least_bytes + LOG_GROWTH_BYTES:
                await self._pause(size)
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1

    async def _pause(self, size: int) -> None:
        while self._running:
            await asyncio.sleep(_POLL_SECONDS)
        for _ in range(round(_PAUSE_SECONDS / _POLL_SECONDS)):
            if size_of(self._log) < size:
                break
            await asyncio.sleep(_POLL_SECONDS)
        self._least_bytes = size_of(self._log)


class Readers:
    """For reads that are all short, or come in short steps."""

    def __init__(self, name: str, *, threads: int, is_urgent: bool = False) -> None:
        """Urgent reads are not paused for the log to reset."""
        self._is_urgent = is_urgent
        self._threads = Threads(name)
        self._turns = _for_each_loop(lambda: Turns(Shares(threads, threads, threads), in_order=True))

    async def read(self, new_read: Callable[[], Read[T]], requester: Requester, log_limit: LogLimit) -> T:
        """Cancelling the caller interrupts the read."""
        async with self._turns().turn(requester), self._running(new_read(), requester, log_limit) as result:
            return await asyncio.shield(result)

    @asynccontextmanager
    async def _running(
        self, read: Read[T], requester: Requester, log_limit: LogLimit
    ) -> AsyncIterator[asyncio.Future[T]]:
        """The thread is free again when the block has ended."""
        async with nullcontext() if self._is_urgent else log_limit.reading():
            result = self._threads.run(read.run)
            result.add_done_callback(asyncio.Future.exception)  # nobody wants an interrupted read's error
            try:
                yield result
            finally:
                while not result.done():
                    read.interrupt()
                    await asyncio.wait([result], timeout=_POLL_SECONDS)


class FairReaders(Readers):
    """For reads that may take any time, and that can be started again.

    Nobody can tell beforehand how long one takes. So each starts in a lane for short reads, and moves to
    a lane for long ones once it proves to be long. If there is no room for it there, it is interrupted,
    and starts again when there is. No token or hub can fill either lane.
    """

    def __init__(self, name: str, *, max_per_token: int) -> None:
        super().__init__(name, threads=2 * LANE.total)
        self._name = name
        self._lanes = _for_each_loop(lambda: (Turns(LANE, in_order=False), Turns(LANE, in_order=False)))
        self._most = Shares(total=8 * max_per_token, per_hub=4 * max_per_token, per_token=max_per_token)
        self._unfinished = _for_each_loop(Counter[tuple[str, object]])

    async def read(self, new_read: Callable[[], Read[T]], requester: Requester, log_limit: LogLimit) -> T:
        short, long = self._lanes()
        with self._counting(requester):
            async with AsyncExitStack() as short_turn, AsyncExitStack() as long_turn:
                await short_turn.enter_async_context(short.turn(requester))
                async with self._running(read := new_read(), requester, log_limit) as result:
                    if await _is_short(read, result):
                        return result.result()
                    if long.has_room_for(requester):
                        await long_turn.enter_async_context(long.turn(requester))
                        await short_turn.aclose()
                        return await asyncio.shield(result)
            if not result.exception():  # it ended before the interrupt reached it
                return result.result()
            async with long.turn(requester), self._running(new_read(), requester, log_limit) as result:
                return await asyncio.shield(result)

    @contextmanager
    def _counting(self, requester: Requester) -> Iterator[None]:
        unfinished = self._unfinished()
        limits = {
            ("token", requester.token): self._most.per_token,
            ("hub", requester.hub): self._most.per_hub,
            ("gateway", None): self._most.total,
        }
        for key, limit in limits.items():
            if unfinished[key] >= limit:
                raise Unavailable(f"This {key[0]} has {limit} {self._name} under way: try again shortly")
        for key in limits:
            unfinished[key] += 1
        try:
            yield
        finally:
            for key in limits:
                unfinished[key] -= 1
                if not unfinished[key]:
                    del unfinished[key]


async def _is_short(read: Read[Any], result: asyncio.Future[Any]) -> bool:
    """Waits until that is known. CPU time decides, so that a busy machine does not make every read long."""
    for _ in range(round(SHORT_SECONDS / _POLL_SECONDS)):
        await asyncio.wait([result], timeout=_POLL_SECONDS)
        if result.done() or read.cpu_seconds() > SHORT_CPU_SECONDS:
            break
    return result.done()


def _for_each_loop(make: Callable[[], T]) -> Callable[[], T]:
    """Readers last as long as the process, which may run several event loops."""
    made = WeakKeyDictionary[asyncio.AbstractEventLoop, T]()

    def get() -> T:
        if (loop := asyncio.get_running_loop()) not in made:
            made[loop] = make()
        return made[loop]

    return get
