"""A pool of threads. An executor would do, at a cost that every short read shows."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Inbox = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]]


class Threads:
    """As many as have been needed at once, which is for the caller to limit."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._idle: list[_Inbox] = []

    def run(self, function: Callable[[], T]) -> asyncio.Future[T]:
        """The result must not be cancelled."""
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = _Inbox()
            threading.Thread(target=self._work, args=(inbox,), name=self._name, daemon=True).start()
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        inbox.put((function, result))
        return result

    def _work(self, inbox: _Inbox) -> None:
        while True:
            self._run_one(inbox, *inbox.get())

    def _run_one(self, inbox: _Inbox, function: Callable[[], Any], result: asyncio.Future[Any]) -> None:
        finish: Callable[[Any], None]
        try:
            finish, outcome = result.set_result, function()
        except BaseException as error:
            finish, outcome = result.set_exception, error
        self._idle.append(inbox)
        with suppress(RuntimeError):  # the loop has closed
            result.get_loop().call_soon_threadsafe(finish, outcome)
