"""Waiting for something to become true. The patience only bounds a failure: it measures nothing."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

PATIENCE = 20


async def eventually(check: Callable[[], Any], patience: float = PATIENCE) -> Any:
    """The first truthy result of `check`, which may be async."""
    started = time.monotonic()
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        await asyncio.sleep(_pause(started, patience, check))


def wait_until(check: Callable[[], Any], patience: float = PATIENCE) -> Any:
    """`eventually`, for tests that are not async."""
    started = time.monotonic()
    while not (result := check()):
        time.sleep(_pause(started, patience, check))
    return result


def _pause(started: float, patience: float, check: object) -> float:
    """Short at first, and longer in a long wait, where checks would take CPU from other tests."""
    waited = time.monotonic() - started
    assert waited < patience, f"still false after {patience} s: {check}"
    return min(0.01 + waited / 20, 0.1)
