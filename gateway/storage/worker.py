"""The commit thread. An executor would do, at a cost that a lone device's every acknowledgement shows."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Job:
    __slots__ = ("_error", "_unfinished", "function", "result", "then")

    def __init__(self, function: Callable[[], Any], then: Callable[["Job"], object]) -> None:
        self.function = function
        self.then = then
        self.result: Any = None
        self._error: BaseException | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def do(self) -> None:
        try:
            self.result = self.function()
        except BaseException as error:
            self._error = error
        self._unfinished.release()

    def exception(self) -> BaseException | None:
        """Blocks until it is done."""
        with self._unfinished:
            return self._error


class Worker:
    def __init__(self, context: contextvars.Context) -> None:
        self._loop = asyncio.get_running_loop()
        self._context = context
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        threading.Thread(target=self._work, name="commit", daemon=True).start()

    def start(self, function: Callable[[], object], then: Callable[[Job], object]) -> Job:
        """`then` is called on the event loop."""
        self._jobs.put(job := Job(function, then))
        return job

    def run(self, function: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self._loop.create_future()

        def finish(job: Job) -> None:
            if future.cancelled():
                return
            if error := job.exception():
                future.set_exception(error)
            else:
                future.set_result(job.result)

        self.start(function, finish)
        return future

    def stop(self) -> None:
        """Once the jobs that it has are done."""
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            job.do()
            try:
                self._loop.call_soon_threadsafe(job.then, job, context=self._context)
            except RuntimeError:  # the loop has closed
                return
