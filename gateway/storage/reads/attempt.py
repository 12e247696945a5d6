"""One attempt to read a file, which the event loop can time and interrupt."""

import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from gateway.storage.files import open_readonly

T_co = TypeVar("T_co", covariant=True)


class Read(Protocol[T_co]):
    def run(self, path: Path) -> T_co:
        """On a thread."""

    def cpu_seconds(self) -> float:
        """So far."""

    def interrupt(self) -> None:
        """Called again and again, until `run` has ended."""


class FunctionRead(Generic[T_co]):
    """Gives a function a connection of its own."""

    def __init__(self, query: Callable[[sqlite3.Connection], T_co]) -> None:
        self._query = query
        self._connection: sqlite3.Connection | None = None
        self._clock: Callable[[], float] = lambda: 0
        self._started_at = 0.0

    def run(self, path: Path) -> T_co:
        clock = _clock_of_this_thread()
        self._started_at = clock()
        self._clock = clock
        with closing(open_readonly(path)) as self._connection:
            return self._query(self._connection)

    def cpu_seconds(self) -> float:
        return self._clock() - self._started_at

    def interrupt(self) -> None:
        if self._connection:
            with suppress(sqlite3.ProgrammingError):  # it has just closed
                self._connection.interrupt()


def _clock_of_this_thread() -> Callable[[], float]:
    """Other threads can read it. Where the system has no such clock, all the time that passes counts."""
    if sys.platform == "linux":
        return partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    return time.monotonic
