"""Threads for calls that may hang. A pool would fill up, and keep the gateway from exiting."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

MAX_THREADS = 64
_LOOK_AGAIN_SECONDS = 0.05

_busy: set[Hashable] = set()


async def run_in_lane(lane: Hashable, function: Callable[[], T]) -> T:
    """A lane has one thread at most, even if its caller gave up, so calls in it never overtake."""
    while lane in _busy or len(_busy) >= MAX_THREADS:
        await asyncio.sleep(_LOOK_AGAIN_SECONDS)
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            try:
                result = function()
            finally:
                _busy.remove(lane)
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    _busy.add(lane)
    try:
        threading.Thread(target=run, name="notify", daemon=True).start()
    except RuntimeError:
        _busy.remove(lane)
        raise
    return await asyncio.wrap_future(outcome)
