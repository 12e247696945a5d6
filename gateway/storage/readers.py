"""Threads for reads that users ask for, so that they never crowd out the gateway's own."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from gateway.errors import Unavailable
from gateway.storage.files import open_readonly
from gateway.storage.lulls import Lulls

T = TypeVar("T")


class Readers:
    def __init__(
        self, name: str, *, threads: int, max_waiting: int | None = None, is_urgent: bool = False
    ) -> None:
        """Urgent reads must be short, since they go on during a lull."""
        self._is_urgent = is_urgent
        self._name = name
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._max_waiting = max_waiting
        self._waiting = 0

    async def read(self, path: Path, query: Callable[[sqlite3.Connection], T], lulls: Lulls) -> T:
        """Cancelling the caller interrupts the query."""
        if self._waiting == self._max_waiting:
            raise Unavailable(f"Too many {self._name} are waiting: try again shortly")
        opened: list[sqlite3.Connection] = []

        def run() -> T:
            with closing(open_readonly(path)) as connection:
                opened.append(connection)
                return query(connection)

        self._waiting += 1
        try:
            async with nullcontext() if self._is_urgent else lulls.reading():
                return await asyncio.get_running_loop().run_in_executor(self._threads, run)
        except asyncio.CancelledError:
            for connection in opened:
                with suppress(sqlite3.ProgrammingError):  # it has just closed
                    connection.interrupt()
            raise
        finally:
            self._waiting -= 1
