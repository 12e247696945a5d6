"""Waiting for something to become true. The patience only bounds a failure: it measures nothing."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

PATIENCE = 20


async def eventually(check: Callable[[], Any], patience: float = PATIENCE) -> Any:
    """The first truthy result of `check`, which may be async."""
    deadline = time.monotonic() + patience
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"still false after {patience} s: {check}"
        await asyncio.sleep(0.02)


def wait_until(check: Callable[[], Any], patience: float = PATIENCE) -> Any:
    """`eventually`, for tests that are not async."""
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {patience} s: {check}"
        time.sleep(0.02)
    return result
