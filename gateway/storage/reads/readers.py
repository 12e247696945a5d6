"""Threads for reads. Each kind of read has its own, so that users never crowd out the gateway itself."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from gateway.errors import Unavailable
from gateway.storage.reads.attempt import Read
from gateway.storage.reads.log_limit import LogLimit
from gateway.storage.reads.turns import Requester, Shares, Turns

T = TypeVar("T")

LANE = Shares(total=3, per_hub=2, per_token=1)
SHORT_CPU_SECONDS = 0.05
SHORT_SECONDS = 2  # for a read that mostly waits for the disk

_POLL_SECONDS = 0.01


class Readers:
    """For reads that are all short, or come in short steps."""

    def __init__(self, name: str, *, threads: int, is_urgent: bool = False) -> None:
        """Urgent reads are not paused for the log to reset."""
        self._is_urgent = is_urgent
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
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
            result = asyncio.get_running_loop().run_in_executor(self._threads, read.run, requester.hub)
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
        unfinished.update(limits.keys())
        try:
            yield
        finally:
            unfinished -= Counter(limits.keys())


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
