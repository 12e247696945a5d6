"""Judging from history, for the rules that the latest value cannot decide.

A hub makes one check at a time, in the order asked for, and rests between two. So checks take a bounded
share of a core, however many rules and readings there are.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter

from gateway.agents import Agent

_REST_PER_SECOND_OF_WORK = 3
_LONGEST_REST_SECONDS = 0.25  # a slow check has mostly waited, for the disk or for a thread
_PATIENCE_SECONDS = 2

Check = Callable[[str], Awaitable[None]]  # given the id of a sensor


class Checks:
    def __init__(self, hub: Agent) -> None:
        self._hub = hub
        self._waiting: dict[tuple[Check, str], None] = {}
        self._idle = asyncio.Event()
        self._idle.set()

    def add(self, check: Check, sensor_id: str) -> None:
        self._waiting[check, sensor_id] = None
        if self._idle.is_set():
            self._idle.clear()
            self._hub.run_in_background(self._run)

    async def catch_up(self) -> None:
        """Wait for them, unless there are many."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._idle.wait()

    async def _run(self) -> None:
        try:
            while self._waiting:
                check, sensor_id = key = next(iter(self._waiting))
                del self._waiting[key]
                started = perf_counter()
                await check(sensor_id)
                rest = (perf_counter() - started) * _REST_PER_SECOND_OF_WORK
                await asyncio.sleep(min(rest, _LONGEST_REST_SECONDS))
        finally:
            self._idle.set()
