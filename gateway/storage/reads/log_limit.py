"""SQLite starts a file's log over only at a moment when nobody reads it.

Reads that overlap without end leave no such moment, and the log would fill the disk. So new reads are paused.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from gateway.limits import MIB
from gateway.storage.files import log_size

LOG_GROWTH_BYTES = 64 * MIB
_POLL_SECONDS = 0.02
_PAUSE_SECONDS = 1  # at most: the next write may be far off, or another program may be reading


class LogLimit:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = asyncio.Lock()
        self._running = 0
        self._least_bytes = 0  # of the log, since the last pause

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        async with self._lock:
            size = log_size(self._path)
            self._least_bytes = min(self._least_bytes, size)
            if size > self._least_bytes + LOG_GROWTH_BYTES:
                await self._pause(size)
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1

    async def _pause(self, size: int) -> None:
        while self._running:
            await asyncio.sleep(_POLL_SECONDS)
        for _ in range(round(_PAUSE_SECONDS / _POLL_SECONDS)):
            if log_size(self._path) < size:
                break
            await asyncio.sleep(_POLL_SECONDS)
        self._least_bytes = log_size(self._path)
