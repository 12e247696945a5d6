"""Many deadlines on one timer."""

import asyncio
import itertools
import math
from bisect import bisect_left, insort
from collections.abc import Callable
from typing import Generic, TypeVar

from gateway.agents.clock.timers import InstanceClock

K = TypeVar("K")

# Timers do not notice when the date is set, as it is soon after a Raspberry Pi boots.
_LONGEST_SLEEP_SECONDS = 60
_KEYS_PER_TURN = 100  # when more are due together, other clients are served in between


class Timetable(Generic[K]):
    """Calls `on_due(key)` once `now()` reaches the key's time. It lives in memory only."""

    def __init__(
        self, clock: InstanceClock, now: Callable[[], float], on_due: Callable[[K], object], rest: float = 0
    ) -> None:
        """After a full turn it waits `rest` seconds, in which the commit thread can catch up."""
        self._rest = rest
        self._clock = clock
        self._now = now
        self._on_due = on_due
        self._entries: dict[K, tuple[float, int, K]] = {}
        self._in_order: list[tuple[float, int, K]] = []
        self._serials = itertools.count()  # equal times keep the order in which they were set
        self._timer: asyncio.Handle | None = None

    @property
    def next_due(self) -> float | None:
        return self._in_order[0][0] if self._in_order else None

    @property
    def seconds_left(self) -> float:
        """Until the next is due. Infinite if there is none."""
        return math.inf if self.next_due is None else max(self.next_due - self._now(), 0)

    def set(self, key: K, due: float) -> None:
        self.discard(key)
        entry = self._entries[key] = (due, next(self._serials), key)
        insort(self._in_order, entry)
        if self._in_order[0] is entry:
            self._set_timer()

    def discard(self, key: K) -> None:
        if entry := self._entries.pop(key, None):
            del self._in_order[bisect_left(self._in_order, entry)]
            if not self._in_order:
                self._set_timer()

    def follow_clock(self) -> None:
        """`now()` has jumped."""
        self._set_timer()

    def _set_timer(self, at_least: float = 0) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if self._in_order:
            seconds = min(max(self.seconds_left, at_least), _LONGEST_SLEEP_SECONDS)
            self._timer = self._clock.call_later(seconds, self._wake)

    def _wake(self) -> None:
        now, left = self._now(), _KEYS_PER_TURN
        try:
            while left and self._in_order and self._in_order[0][0] <= now:
                left -= 1
                key = self._in_order[0][2]
                self.discard(key)
                self._on_due(key)
        finally:
            self._set_timer(0 if left else self._rest)
