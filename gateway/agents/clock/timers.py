"""The timers of one instance."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from weakref import WeakSet

Callback = Callable[[], object]


class InstanceClock:
    """Its callbacks run as the server, not as whichever client set them, and end when it is stopped."""

    monotonic = staticmethod(time.monotonic)
    time = staticmethod(time.time)

    def __init__(self, context: contextvars.Context) -> None:
        self._context = context
        self._timers: WeakSet[asyncio.Handle] | None = WeakSet()

    def call_later(self, seconds: float, callback: Callback) -> asyncio.Handle:
        timer = asyncio.get_running_loop().call_later(seconds, callback, context=self._context)
        if self._timers is None:
            timer.cancel()
        else:
            self._timers.add(timer)
        return timer

    def stop(self) -> None:
        timers, self._timers = list(self._timers or ()), None
        for timer in timers:
            timer.cancel()


class WakingClock:
    """For the parts that outlast sleep: a callback finds the instance awake."""

    def __init__(
        self, clock: InstanceClock, date: Callable[[], float], when_awake: Callable[[Callback], None]
    ) -> None:
        self.monotonic = clock.monotonic
        self.time = date
        self.check_later = clock.call_later
        self._when_awake = when_awake

    def call_later(self, seconds: float, callback: Callback) -> "WakingTimer":
        timer = WakingTimer(callback)
        timer.handle = self.check_later(seconds, lambda: self._when_awake(timer.fire))
        return timer


class WakingTimer:
    """Can still be cancelled while the instance wakes for it."""

    __slots__ = ("_callback", "handle")
    handle: asyncio.Handle

    def __init__(self, callback: Callback) -> None:
        self._callback: Callback | None = callback

    def cancel(self) -> None:
        self._callback = None
        self.handle.cancel()

    def fire(self) -> None:
        if self._callback:
            self._callback()
