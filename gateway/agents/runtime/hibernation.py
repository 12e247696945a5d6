"""When an instance sleeps, and what wakes it.

Asleep, an instance has no agent object, open file or thread. Its connections, broker and schedules stay
in memory, and whatever would touch the agent or the file wakes it first.
"""

import asyncio
import contextvars
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

import structlog

from gateway.errors import GatewayError, Unavailable

_ROOM_PATIENCE_SECONDS = 5
_LOOK_AGAIN_SECONDS = 0.02
_LONGEST_ROUND_SECONDS = 5

log = structlog.get_logger()


class Sleeper(ABC):
    def __init__(self, roster: "Roster") -> None:
        self.is_awake = False
        self.last_used = 0.0
        self._roster = roster
        self._holds = 0
        self._change: asyncio.Task[None] | None = None  # waking or falling asleep
        self._waiting: set[asyncio.Task[None]] = set()
        self._refusal: GatewayError | None = None  # why it will never wake again

    @abstractmethod
    async def _rise(self) -> None: ...

    @abstractmethod
    def _lie_down(self) -> Awaitable[None]:
        """Let go of the agent now. Gives what to await until the file is closed too."""

    @abstractmethod
    def _fail(self, error: GatewayError) -> None: ...

    @property
    @abstractmethod
    def _is_busy(self) -> bool: ...

    @property
    def can_sleep(self) -> bool:
        return self.is_awake and not (self._holds or self._change or self._refusal or self._is_busy)

    @property
    def is_stirring(self) -> bool:
        """It is waking or falling asleep, or something waits for it to wake."""
        return bool(self._change or self._waiting)

    def use(self) -> bool:
        """Put off sleep. False if it is too late for that, and the caller must `wake` it."""
        self.last_used = time.monotonic()
        return self.is_awake

    async def wake(self) -> None:
        """It then stays awake until the caller next awaits. Raises GatewayError if it cannot wake."""
        with self.staying_awake():
            while not self.is_awake:
                if self._refusal:
                    raise self._refusal.with_traceback(None)
                await asyncio.wait([self._change or self._begin(self._take_turn_to_rise)])

    def when_awake(self, callback: Callable[[], object]) -> None:
        """Call back once it is awake, which may be now, or once it is known that it never will be."""

        async def wait() -> None:
            with suppress(GatewayError):
                await self.wake()
            callback()

        if self.is_awake or self._refusal:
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
        released = self._lie_down()

        async def leave() -> None:
            try:
                await released
            except Exception:  # whoever put it to sleep has others to see to
                log.exception("sleeping_failed")
            self._roster.leave(self)

        await asyncio.shield(self._begin(leave))

    async def _take_turn_to_rise(self) -> None:
        try:
            await self._roster.admit(self)
            if self._refusal:
                return
            await self._rise()
        except GatewayError as error:
            self._fail(error)
        except Exception as error:
            log.exception("waking_failed")
            self._fail(Unavailable(f"The instance cannot start: {type(error).__name__}"))
        else:
            self.is_awake = not self._refusal

    def _begin(self, change: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        task = self._change = asyncio.create_task(change(), context=contextvars.Context())
        task.add_done_callback(self._changed)
        return task

    def _changed(self, _: object) -> None:
        self._change = None


class Roster:
    """The instances that are awake. Past its size, the one unused the longest makes room."""

    def __init__(self, size: int, idle_seconds: float) -> None:
        self._size = size
        self._idle_seconds = idle_seconds
        self._awake: set[Sleeper] = set()
        self._line = asyncio.Lock()
        self._last_admission = 0.0

    def __len__(self) -> int:
        return len(self._awake)

    async def admit(self, sleeper: Sleeper) -> None:
        """Waits for as long as the line moves."""
        arrival = time.monotonic()
        async with self._line:
            while len(self._awake) >= self._size:
                await self._make_room(stuck_since=max(arrival, self._last_admission))
            self._last_admission = time.monotonic()
            self._awake.add(sleeper)

    def leave(self, sleeper: Sleeper) -> None:
        self._awake.discard(sleeper)

    async def put_idle_to_sleep(self) -> None:
        """Runs for as long as the gateway does."""
        while True:
            await asyncio.sleep(min(self._idle_seconds / 4, _LONGEST_ROUND_SECONDS))
            for sleeper in list(self._awake):
                if time.monotonic() - sleeper.last_used >= self._idle_seconds and sleeper.can_sleep:
                    await sleeper.sleep()

    async def _make_room(self, stuck_since: float) -> None:
        by_last_use = sorted(self._awake, key=attrgetter("last_used"))
        if sleeper := next((s for s in by_last_use if s.can_sleep), None):
            await sleeper.sleep()
            return
        if time.monotonic() - stuck_since > _ROOM_PATIENCE_SECONDS:
            raise Unavailable(f"The limit of {self._size} awake hubs has been reached, and all are busy")
        await asyncio.sleep(_LOOK_AGAIN_SECONDS)
