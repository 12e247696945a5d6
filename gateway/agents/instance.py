"""The life of one agent instance: its file, its broker, its connections and the running of its hooks."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import structlog

from gateway.access import Address
from gateway.agents import mqtt_store, state
from gateway.agents.agent import Agent
from gateway.agents.clock import InstanceClock
from gateway.agents.connection import Close, Connection
from gateway.agents.context import CurrentAgent, current
from gateway.agents.mcp import servers
from gateway.agents.methods import Method
from gateway.agents.mqtt_connection import as_refusal
from gateway.agents.mqtt_scope import is_reserved
from gateway.agents.mqtt_store import MqttStore
from gateway.agents.shared import Shared
from gateway.agents.state import State
from gateway.agents.tasks import runner
from gateway.errors import BadRequest, GatewayError, OverLimit, Unavailable
from gateway.logs import Throttle
from gateway.mqtt.broker import Broker
from gateway.mqtt.messages import Message
from gateway.mqtt.reasons import MqttError
from gateway.mqtt.topics import check_topic
from gateway.storage import Database

T = TypeVar("T")

# When stopping: how long clients get to close, and then how long running hooks and calls get to finish.
_STOP_STEP_SECONDS = 1


class AgentFailed(GatewayError):
    """An agent's own code raised. The cause is in the log, and stays out of what clients are told."""


def schema_of(agent_class: type[Agent]) -> str:
    own = [vars(cls).get("schema", "") for cls in reversed(agent_class.__mro__)]
    return "\n;".join([state.SCHEMA, mqtt_store.SCHEMA, runner.SCHEMA, servers.SCHEMA, *own, ""])


class Instance:
    agent: Agent
    broker: Broker
    state: State

    def __init__(
        self,
        address: Address,
        methods: dict[str, Method | None],
        database: Database,
        shared: Shared,
    ) -> None:
        self.address = address
        self.methods = methods
        self.database = database
        self.shared = shared
        self.limits = shared.settings.limits
        self.log: structlog.typing.FilteringBoundLogger = structlog.get_logger().bind(hub=str(address))
        self.connections: dict[Connection, None] = {}
        # Code that runs in it acts for the server, whichever client caused it.
        self.context = contextvars.Context()
        self.clock = InstanceClock(self.context)
        self.tasks = runner.TaskRunner(self)
        self.mcp = servers.McpServers(self)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._background: set[asyncio.Task[None]] = set()
        if shared.is_dormant:
            self.clock.stop()
        self._throttle = Throttle()
        self._stopping = False
        self._all_gone = asyncio.Event()

    async def start(self, agent_class: type[Agent]) -> None:
        store = MqttStore(self.database, self.spawn)
        snapshot = await store.load()
        await self.tasks.load()
        await self.mcp.load()
        stored = await self.database.read(
            lambda file: file.execute("SELECT json FROM agent_state").fetchone()
        )
        self.state = State(self, stored[0] if stored else None)
        self.broker = Broker(store, self.clock, self.limits, self._on_publish, snapshot, self.log)
        try:
            self.agent = agent_class(self)
            self.context.run(current.set, CurrentAgent(self.agent))
            current.set(CurrentAgent(self.agent))
            await self.call_hook(self.agent.on_start)
            _ = self.state.exists  # stores the initial state before a readonly client could be blamed for it
            self.tasks.start()
        except Exception as error:
            self.log_failure("hook_failed", error, "on_start")
            raise AgentFailed("The agent failed to start") from error

    async def stop(self, code: int = Close.GOING_AWAY, reason: str = "The gateway is stopping") -> None:
        self._stopping = True
        self.clock.stop()
        self.mcp.stop()
        for chore in self._background:
            chore.cancel()
        if self.connections:
            self.broker.stop()
            for connection in list(self.connections):
                connection.close(code, reason)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_gone.wait(), _STOP_STEP_SECONDS)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_STOP_STEP_SECONDS)
        for task in self._tasks:
            task.cancel()
        await self.database.close()

    def add_connection(self, connection: Connection) -> None:
        if self._stopping:
            raise Unavailable("The gateway is stopping")
        self.connections[connection] = None

    def remove_connection(self, connection: Connection) -> None:
        del self.connections[connection]
        if self._stopping and not self.connections:
            self._all_gone.set()

    def publish(self, message: Message) -> None:
        if is_reserved(message.topic) or message.qos not in (0, 1, 2):
            raise BadRequest("Nobody can publish on the gateway's own topics, or at a QoS but 0, 1 or 2")
        if len(message.payload) > self.limits.packet_bytes:
            raise OverLimit(f"A message has at most {self.limits.packet_bytes} bytes")
        try:
            check_topic(message.topic)
            self.context.copy().run(self.broker.publish, message)
        except MqttError as refusal:
            raise BadRequest(str(refusal)) from None

    # Running the agent's code

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def run_in_background(
        self, function: Callable[..., Coroutine[Any, Any, object]], *arguments: object
    ) -> None:
        if self.shared.is_dormant or self._stopping:
            return

        async def run() -> None:
            try:
                await function(*arguments)
            except Exception as error:
                self.hook_failed(error, function.__name__)

        task = asyncio.create_task(run(), context=self.context.copy())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def call_hook(self, hook: Callable[..., Awaitable[T] | T], *arguments: object) -> T:
        """Run a hook whose answer is needed. It may raise."""
        result = hook(*arguments)
        return await result if inspect.isawaitable(result) else result

    def start_hook(self, hook: Callable[..., object], *arguments: object) -> asyncio.Task[None] | None:
        """Run a hook that nothing waits for. Gives its task if it is async."""
        try:
            result = hook(*arguments)
        except Exception as error:
            self.hook_failed(error, hook.__name__)
            return None
        return self.spawn(self._finish_hook(result, hook.__name__)) if inspect.isawaitable(result) else None

    def hook_failed(self, error: Exception, hook: str) -> None:
        self.log_failure("hook_failed", error, hook)
        if hook != "on_error":
            self.start_hook(self.agent.on_error, error, current.get().connection)

    def log_failure(self, event: str, error: Exception, name: str) -> None:
        if self._throttle.allows((name, type(error))):
            self.log.error(event, name=name, exc_info=error)

    async def _finish_hook(self, running: Awaitable[object], hook: str) -> None:
        try:
            await self.database.pause()
            await running
        except Exception as error:
            self.hook_failed(error, hook)

    def _on_publish(self, message: Message) -> None:
        try:
            self.agent.on_publish(message)
        except GatewayError as error:
            raise as_refusal(error) from None
        except Exception as error:
            self.hook_failed(error, "on_publish")
            raise as_refusal(AgentFailed("the agent failed to handle the message")) from None
