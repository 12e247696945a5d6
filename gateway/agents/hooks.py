"""Running an agent's own code: on whose behalf, and so that its failures are logged and harm nobody else."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from structlog.typing import FilteringBoundLogger

from gateway.access import Grant
from gateway.errors import ANY_FAILURE, GatewayError
from gateway.logs import Throttle
from gateway.storage import Database

if TYPE_CHECKING:
    from aiohttp import web

    from gateway.agents.connection import Connection

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
AsyncFunction = Callable[..., Coroutine[Any, Any, object]]


class AgentFailed(GatewayError):
    """An agent's own code raised. The cause is in the log, and stays out of what clients are told."""


class HasAgent(Protocol[T_co]):
    """An instance, to a part that outlasts sleep and so cannot hold the agent itself."""

    @property
    def agent(self) -> T_co:
        """Missing while the instance sleeps."""


class Caller(NamedTuple):
    instance: HasAgent[object] | None = None
    connection: "Connection | None" = None
    request: "web.Request | None" = None
    grant: Grant | None = None


current: ContextVar[Caller] = ContextVar("current", default=Caller())  # noqa: B039 (immutable)


def current_token() -> str | None:
    """Its name."""
    return grant.name if (grant := current.get().grant) else None


class _ErrorHook(Protocol):
    def on_error(self, error: Exception, connection: "Connection | None") -> object: ...


class HookRunner:
    def __init__(self, instance: HasAgent[_ErrorHook], database: Database, log: FilteringBoundLogger) -> None:
        # Code that runs in it acts for the server, whichever client caused it.
        self.context = Context()
        self.context.run(current.set, Caller(instance))
        self.tasks: set[asyncio.Task[Any]] = set()
        self.takes_background = True
        self._instance = instance
        self._database = database
        self._log = log
        self._background: dict[asyncio.Task[None], bool] = {}  # each with whether it prevents sleep
        self._throttle = Throttle()

    @property
    def is_busy(self) -> bool:
        return bool(self.tasks) or any(self._background.values())

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """The instance does not sleep until the task is done."""
        task = asyncio.create_task(coroutine)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def run_in_background(self, function: AsyncFunction, *arguments: object, keeps_awake: bool) -> None:
        if not self.takes_background:
            return

        async def run() -> None:
            try:
                await function(*arguments)
            except ANY_FAILURE as error:
                self.failed(error, _name_of(function))

        task = asyncio.create_task(run(), context=self.context.copy())
        self._background[task] = keeps_awake
        task.add_done_callback(self._background.pop)

    def cancel_background(self) -> None:
        for task in self._background:
            task.cancel()

    async def call(self, hook: Callable[..., Awaitable[T] | T], *arguments: object) -> T:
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

    def start(self, hook: Callable[..., object], *arguments: object) -> asyncio.Task[None] | None:
        """Run a hook that nothing waits for. Gives its task if it is async."""
        try:
            result = hook(*arguments)
        except ANY_FAILURE as error:
            self.failed(error, _name_of(hook))
            return None
        return self.spawn(self._finish_hook(result, _name_of(hook))) if inspect.isawaitable(result) else None

    def failed(self, error: BaseException, hook: str) -> None:
        self.log_failure("hook_failed", error, hook)
        if hook != "on_error" and hasattr(self._instance, "agent"):
            self.start(self._instance.agent.on_error, as_exception(error), current.get().connection)

    def log_failure(self, event: str, error: BaseException, name: str) -> None:
        if self._throttle.allows((name, type(error))):
            self._log.error(event, name=name, exc_info=error)

    async def _finish_hook(self, running: Awaitable[object], hook: str) -> None:
        try:
            await self._database.pause()
            await running
        except ANY_FAILURE as error:
            self.failed(error, hook)


def as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else RuntimeError(f"the agent's code raised {error!r}")


def _name_of(function: object) -> str:
    if isinstance(function, partial):
        return _name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)
