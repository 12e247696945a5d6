"""Running an agent's own code, so that its failures are logged and harm nobody else."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import structlog

from gateway.agents.context import current
from gateway.errors import ANY_FAILURE, GatewayError
from gateway.logs import Throttle
from gateway.storage import Database

if TYPE_CHECKING:
    from gateway.agents.agent import Agent

T = TypeVar("T")
AsyncFunction = Callable[..., Coroutine[Any, Any, object]]


class AgentFailed(GatewayError):
    """An agent's own code raised. The cause is in the log, and stays out of what clients are told."""


class HookRunner:
    agent: "Agent"  # only while the instance is awake

    def __init__(self, database: Database, log: structlog.typing.FilteringBoundLogger) -> None:
        self.database = database
        self.log = log
        # Code that runs in it acts for the server, whichever client caused it.
        self.context = contextvars.Context()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._background: dict[asyncio.Task[None], bool] = {}  # each with whether it prevents sleep
        self._takes_background = True
        self._throttle = Throttle()

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """The instance does not sleep until the task is done."""
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def run_in_background(self, function: AsyncFunction, *arguments: object, keeps_awake: bool) -> None:
        if not self._takes_background:
            return

        async def run() -> None:
            try:
                await function(*arguments)
            except ANY_FAILURE as error:
                self.hook_failed(error, _name_of(function))

        task = asyncio.create_task(run(), context=self.context.copy())
        self._background[task] = keeps_awake
        task.add_done_callback(self._background.pop)

    async def call_hook(self, hook: Callable[..., Awaitable[T] | T], *arguments: object) -> T:
        """Run a hook whose answer is needed. It may raise."""
        try:
            result = hook(*arguments)
            return await result if inspect.isawaitable(result) else result
        except SystemExit as error:
            raise as_exception(error) from error
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError(f"{_name_of(hook)} awaited something that was cancelled") from error

    def start_hook(self, hook: Callable[..., object], *arguments: object) -> asyncio.Task[None] | None:
        """Run a hook that nothing waits for. Gives its task if it is async."""
        try:
            result = hook(*arguments)
        except ANY_FAILURE as error:
            self.hook_failed(error, _name_of(hook))
            return None
        return self.spawn(self._finish_hook(result, _name_of(hook))) if inspect.isawaitable(result) else None

    def hook_failed(self, error: BaseException, hook: str) -> None:
        self.log_failure("hook_failed", error, hook)
        if hook != "on_error" and hasattr(self, "agent"):
            self.start_hook(self.agent.on_error, as_exception(error), current.get().connection)

    def log_failure(self, event: str, error: BaseException, name: str) -> None:
        if self._throttle.allows((name, type(error))):
            self.log.error(event, name=name, exc_info=error)

    @property
    def _is_running_code(self) -> bool:
        return bool(self._tasks) or any(self._background.values())

    def _cancel_background(self) -> None:
        for task in self._background:
            task.cancel()

    async def _finish_hook(self, running: Awaitable[object], hook: str) -> None:
        try:
            await self.database.pause()
            await running
        except ANY_FAILURE as error:
            self.hook_failed(error, hook)


def as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else RuntimeError(f"the agent's code raised {error!r}")


def _name_of(function: object) -> str:
    if isinstance(function, partial):
        return _name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)
