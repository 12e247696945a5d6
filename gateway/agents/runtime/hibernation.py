"""When an instance sleeps, and what wakes it.

Asleep, an instance has no agent object, open file or thread. Its connections, broker and schedules stay
in memory, and whatever would touch the agent or the file wakes it first.
"""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

import structlog

from gateway.errors import GatewayError, Unavailable

_WAIT_FOR_ROOM_SECONDS = 5
_POLL_SECONDS = 0.02
_MAX_IDLE_CHECK_SECONDS = 5

log = structlog.get_logger()


class Hibernation:
    """Of one instance, which starts asleep."""

    def __init__(
        self,
        awake: "AwakeInstances",
        *,
        on_wake: Callable[[], Awaitable[None]],
        on_sleep: Callable[[], Awaitable[None]],
        on_failure: Callable[[GatewayError], None],
        is_busy: Callable[[], bool],
    ) -> None:
        """`on_sleep` lets go of the agent at once, and gives what to await until the file is closed too."""
        self.is_awake = False
        self.last_used = 0.0
        self.transition: asyncio.Task[None] | None = None  # waking or falling asleep
        self.end_reason: GatewayError | None = None  # why it will never wake again
        self._awake = awake
        self._on_wake = on_wake
        self._on_sleep = on_sleep
        self._on_failure = on_failure
        self._is_busy = is_busy
        self._holds = 0
        self._waiting: set[asyncio.Task[None]] = set()

    @property
    def can_sleep(self) -> bool:
        return self.is_awake and not (self._holds or self.transition or self.end_reason or self._is_busy())

    @property
    def is_in_transition(self) -> bool:
        """It is waking or falling asleep, or something waits for it to wake."""
        return bool(self.transition or self._waiting)

    def use(self) -> bool:
        """Put off sleep. False if it is too late for that, and the caller must `wake` it."""
        self.last_used = time.monotonic()
        return self.is_awake

    async def wake(self) -> None:
        """It then stays awake until the caller next awaits. Raises GatewayError if it cannot wake."""
        with self.staying_awake():
            while not self.is_awake:
                if self.end_reason:
                    raise self.end_reason.with_traceback(None)
                await asyncio.wait([self.transition or self._begin(self._wake_in_turn)])

    def when_awake(self, callback: Callable[[], object]) -> None:
        """Call back once it is awake, which may be now, or once it is known that it never will be."""

        async def wait() -> None:
            with suppress(GatewayError):
                await self.wake()
            callback()

        if self.is_awake or self.end_reason:
            callback()
        else:
            task = asyncio.create_task(wait())
            self._waiting.add(task)
            task.add_done_callback(self._waiting.discard)

    @contextmanager
    def staying_awake(self) -> Iterator[None]:
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self.last_used = time.monotonic()

    async def sleep(self) -> None:
        assert self.can_sleep
        self.is_awake = False
        released = self._on_sleep()

        async def finish() -> None:
            try:
                await released
            except Exception:  # the caller has other instances to put to sleep
                log.exception("sleeping_failed")
            self._awake.remove(self)

        await asyncio.shield(self._begin(finish))

    async def _wake_in_turn(self) -> None:
        try:
            await self._awake.add(self)
            if self.end_reason:
                return
            await self._on_wake()
        except GatewayError as error:
            self._on_failure(error)
        except Exception as error:
            log.exception("waking_failed")
            self._on_failure(Unavailable(f"The instance cannot start: {type(error).__name__}"))
        else:
            self.is_awake = not self.end_reason

    def _begin(self, transition: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        task = self.transition = asyncio.create_task(transition(), context=contextvars.Context())
        task.add_done_callback(self._transition_ended)
        return task

    def _transition_ended(self, _: object) -> None:
        self.transition = None


class AwakeInstances:
    """At the limit, the least recently used one is put to sleep to make room."""

    def __init__(self, size: int, idle_seconds: float) -> None:
        self._size = size
        self._idle_seconds = idle_seconds
        self._members: set[Hibernation] = set()
        self._queue = asyncio.Lock()
        self._last_admission = 0.0

    def __len__(self) -> int:
        return len(self._members)

    async def add(self, instance: Hibernation) -> None:
        """Waits for as long as the queue of those that want to wake moves."""
        arrival = time.monotonic()
        async with self._queue:
            while len(self._members) >= self._size:
                await self._make_room(stuck_since=max(arrival, self._last_admission))
            self._last_admission = time.monotonic()
            self._members.add(instance)

    def remove(self, instance: Hibernation) -> None:
        self._members.discard(instance)

    async def put_idle_to_sleep(self) -> None:
        """Runs for as long as the gateway does."""
        while True:
            await asyncio.sleep(min(self._idle_seconds / 4, _MAX_IDLE_CHECK_SECONDS))
            for instance in list(self._members):
                if time.monotonic() - instance.last_used >= self._idle_seconds and instance.can_sleep:
                    await instance.sleep()

    async def _make_room(self, stuck_since: float) -> None:
        by_last_use = sorted(self._members, key=attrgetter("last_used"))
        if instance := next((s for s in by_last_use if s.can_sleep), None):
            await instance.sleep()
            return
        if time.monotonic() - stuck_since > _WAIT_FOR_ROOM_SECONDS:
            raise Unavailable(f"The limit of {self._size} awake hubs has been reached, and all are busy")
        await asyncio.sleep(_POLL_SECONDS)
