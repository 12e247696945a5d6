"""The timers of one instance."""

import asyncio
import contextvars
import time
from collections.abc import Callable


class InstanceClock:
    """Its callbacks run as the server, not as whichever client set them, and stop with the instance."""

    monotonic = staticmethod(time.monotonic)
    time = staticmethod(time.time)

    def __init__(self, context: contextvars.Context) -> None:
        self._context = context
        self._stopped = False

    def call_later(self, seconds: float, callback: Callable[[], object]) -> asyncio.Handle:
        return asyncio.get_running_loop().call_later(seconds, self._fire, callback, context=self._context)

    def stop(self) -> None:
        self._stopped = True

    def _fire(self, callback: Callable[[], object]) -> None:
        if not self._stopped:
            callback()
