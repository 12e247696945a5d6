"""One agent instance: its parts, and its life from the first waking to its stop."""

import asyncio
import contextvars
import copy
import math
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import structlog

from gateway.access import Address, Grant, Tokens
from gateway.agents import state
from gateway.agents.agent import Agent
from gateway.agents.clock import steady_date
from gateway.agents.clock.date_log import DateLog
from gateway.agents.clock.steady_date import StoredDate
from gateway.agents.clock.timers import InstanceClock, WakingClock, WakingTimer
from gateway.agents.connection import Close, Connection
from gateway.agents.connections.mqtt import as_refusal
from gateway.agents.features import Features
from gateway.agents.hooks import AgentFailed, Caller, HookRunner, current, current_token
from gateway.agents.incidents import Incidents
from gateway.agents.mcp import servers
from gateway.agents.methods import Method
from gateway.agents.runtime import mqtt_store
from gateway.agents.runtime.hibernation import AwakeInstances, Hibernation
from gateway.agents.runtime.mqtt_scope import is_reserved, scope_of
from gateway.agents.runtime.mqtt_store import MqttStore
from gateway.agents.state import State
from gateway.agents.tasks import runner
from gateway.errors import ANY_FAILURE, BadRequest, GatewayError, Moved, OverLimit, Unavailable
from gateway.limits import DAY
from gateway.mqtt import Broker, Message, MqttError, check_topic
from gateway.storage import Database, Replica, Schema, StorageError
from gateway.times import Jump

if TYPE_CHECKING:
    from gateway.settings import Settings

# When stopping: how long clients get to close, and then how long running hooks and calls get to finish.
_STOP_STEP_SECONDS = 1
ON_START_SECONDS = 60


def schema_of(agent_class: type[Agent]) -> Schema:
    own = [feature.schema for feature in agent_class._feature_classes]
    own += [vars(cls).get("schema", "") for cls in reversed(agent_class.__mro__)]
    return (state.SCHEMA, steady_date.SCHEMA, mqtt_store.SCHEMA, runner.SCHEMA, servers.SCHEMA, *own)


def _modified_at(path: Path) -> float | None:
    try:
        return path.stat().st_mtime
    except OSError:
        return None


class Shared(NamedTuple):
    """What all the instances of a gateway have in common."""

    settings: "Settings"
    tokens: Tokens
    incidents: Incidents
    awake: AwakeInstances
    # Opened only to be read or imported into: nothing happens by itself, such as a will or an alert.
    is_dormant: bool
    dates: list[StoredDate]  # of the first instance to load: a new one takes over what it knows of leaps


class _DetachedHost:
    """For an agent object that sleep has discarded, whose own tasks may still be running."""

    def __init__(self, instance: "Instance") -> None:
        for name in ("address", "log", "limits", "settings", "tokens", "incidents", "agent_clock"):
            setattr(self, name, getattr(instance, name))

    def __getattr__(self, name: str) -> Any:
        raise Unavailable(
            "This agent object ended when its instance fell asleep: use run_in_background or a schedule"
        )


class Instance:
    """Made asleep. `on_end` is told once when it begins to stop by itself, with the failure if any."""

    # Made anew at each waking
    agent: Agent
    features: Features
    agent_clock: InstanceClock
    # Made at the first
    broker: Broker

    def __init__(
        self,
        address: Address,
        agent_class: type[Agent],
        methods: dict[str, Method | None],
        path: Path,
        replica: Replica | None,
        shared: Shared,
        on_end: Callable[["Instance", GatewayError | None], object],
    ) -> None:
        self.address = address
        self.methods = methods
        self.settings, self.tokens, self.incidents = shared.settings, shared.tokens, shared.incidents
        self.limits = limits = shared.settings.limits
        self.log = structlog.get_logger().bind(hub=str(address))
        self.connections: dict[Connection, None] = {}
        self.kept: dict[str, Any] = {}
        self.ending: asyncio.Task[None] | None = None
        self._agent_class = agent_class
        self._shared = shared
        self._on_end = on_end
        self._is_loaded = False
        self._is_destroyed = False
        self._alarm: WakingTimer | None = None
        self._expiry_alarm: WakingTimer | None = None
        self._all_gone = asyncio.Event()

        self.database = database = Database(path, schema_of(agent_class), limits.uncommitted_bytes, replica)
        database.current_token, database.on_broken = current_token, self._on_broken
        self.hooks = hooks = HookRunner(self, database, self.log)
        self.hook_failed = hooks.failed
        self.hibernation = Hibernation(
            shared.awake,
            on_wake=self._wake,
            on_sleep=self._sleep,
            on_failure=self._fail,
            is_busy=self._is_busy,
        )
        self.clock = self._new_clock()
        self.date = StoredDate(self.clock, database)
        self._waking_clock = WakingClock(self.clock, self.date.time, self._when_awake)
        self.state = State(self, database, hooks, self._waking_clock, limits)
        self.tasks = runner.TaskRunner(
            database, hooks, self.clock, self.date.time, limits, self._wake_for_task
        )
        configured = [s.checked() for s in self.settings.mcp_servers if Address.parse(s.hub) == address]
        self.mcp = servers.McpServers(configured, database, limits, self.log, self._send_mcp_servers)
        self._store = MqttStore(database, hooks.spawn)
        if shared.is_dormant:
            hooks.takes_background = False
            self.mcp.stop()

    def add_connection(self, connection: Connection) -> None:
        if reason := self.hibernation.end_reason:
            raise Unavailable(str(reason))
        self.connections[connection] = None

    def remove_connection(self, connection: Connection) -> None:
        del self.connections[connection]
        if self.ending and not self.connections:
            self._all_gone.set()

    def review_access(self, grant_of: Callable[[str], Grant | None]) -> None:
        """MQTT sessions and wills outlive connections, so they must follow their tokens by themselves."""
        owners = cache(lambda name: grant_of(name) or self._grant_if_date_is_wrong(name))
        self.broker.review(partial(scope_of, owners, self.address))

    def _grant_if_date_is_wrong(self, name: str) -> Grant | None:
        """A token whose expiry the clock leapt over is refused, but its sessions wait for the right date."""
        token = self.tokens.named(name)
        if not token or token.expires_at is None:
            return None
        log = copy.deepcopy(self.date.log)
        log.step_to(self.clock.time())  # the clock may just have been set
        return token.grant if log.doubts(token.expires_at / 1000) else None

    def follow_date(self) -> None:
        """The system's date has been set. With nothing that can fall due, it sleeps on."""
        if self._is_loaded and not (self.broker.has_deadlines or self.tasks.schedules or self.tasks.queued):
            self.date.catch_up()
        else:
            # As a timer, so that a fault is logged and keeps no other instance from following.
            self._waking_clock.call_later(0, self._move_deadlines)

    def _move_deadlines(self) -> Jump:
        jump = self.date.catch_up()
        steady_date.move_stored_deadlines(self.database, jump)
        self.broker.move_deadlines(jump)
        self.tasks.move_deadlines(jump)
        return jump

    def publish(self, message: Message) -> None:
        if is_reserved(message.topic) or message.qos not in (0, 1, 2):
            raise BadRequest("Nobody can publish on the gateway's own topics, or at a QoS but 0, 1 or 2")
        if len(message.payload) > self.limits.packet_bytes:
            raise OverLimit(f"A message has at most {self.limits.packet_bytes} bytes")
        try:
            check_topic(message.topic)
            if message.retain and (no_room := self.broker.retained.lack_of_room(message)):
                raise no_room
            self.hooks.context.copy().run(self.broker.publish, message)
        except MqttError as refusal:
            raise BadRequest(str(refusal)) from None

    async def flush(self) -> None:
        """Wait until all that was done so far is on disk, or gone from it."""
        await self.database.flush()
        if self.ending and self._is_destroyed:
            await asyncio.shield(self.ending)

    def _on_publish(self, message: Message) -> None:
        if self.database.replica and message.qos:  # without one it would do nothing, on every message
            self.database.begin_write(through_failure=True)
        try:
            self.agent.on_publish(message)
        except GatewayError as error:
            raise as_refusal(error) from None
        except ANY_FAILURE as error:
            self.hooks.failed(error, "on_publish")
            raise as_refusal(AgentFailed("the agent failed to handle the message")) from None

    # Waking and sleeping

    def _is_busy(self) -> bool:
        return self.hooks.is_busy or not self.database.is_idle or any(c._calls for c in self.connections)

    async def _wake(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        try:
            written_at = None if self._is_loaded else _modified_at(self.database.path)
            await self.database.open(create=not self._is_loaded)
            if not self._is_loaded:
                await self._load(written_at)
        except sqlite3.Error as error:
            raise StorageError(f"cannot read {self.database.path.name}: {error}") from error
        self.review_access(cache(self.tokens.find_by_name))
        self.agent_clock = self._new_clock()
        self.broker.sweep_by(self.agent_clock)
        current.set(Caller(self))
        try:
            self.agent = self._agent_class(self)
            self.features = Features(self.agent)
            self.features.start(self._agent_class._feature_classes)
            async with asyncio.timeout(ON_START_SECONDS):
                await self.hooks.call(self.agent.on_start)
            _ = self.state.exists  # stores the initial state before a readonly client could be blamed for it
        except ANY_FAILURE as error:
            self.hooks.log_failure("hook_failed", error, "on_start")
            raise AgentFailed("The agent failed to start") from error
        self.tasks.start()
        self._send_mcp_servers()

    async def _wake_for_task(self) -> Features:
        await self.hibernation.wake()
        return self.features

    def _send_mcp_servers(self) -> None:
        for connection in list(self.connections):
            connection._send_mcp_servers()

    async def _load(self, written_at: float | None) -> None:
        stored_log = await self.database.read(steady_date.read_log)
        log = stored_log or await self._first_log(written_at)
        snapshot = await self._store.load()
        await self.tasks.load()
        await self.mcp.load()
        await self.state.load()
        must_move = self.date.resume(log, is_stored=log is stored_log)
        self.broker = Broker(
            self._store,
            self._waking_clock,
            self.limits,
            self._on_publish,
            snapshot,
            self.log,
            self.database.tally,
        )
        self._is_loaded = True
        if must_move and (jump := self._move_deadlines()).is_leap:
            self.log.warning("date_doubted", days=round(jump.seconds / DAY))
        if not self._shared.is_dormant:
            self.date.save()
        if not self._shared.dates:
            self._shared.dates.append(self.date)

    async def _first_log(self, written_at: float | None) -> DateLog:
        """For a new file, or for one of format 1, whose contents tell when it was last in use."""
        now = self.clock.time()
        upto = max(now, written_at or 0)  # the clock may be in the past

        def read(file: sqlite3.Connection) -> list[float | None]:
            of_broker = steady_date.last_broker_date(file, upto, self.limits.backlog_seconds)
            return [of_broker, *(cls.last_date_in(file, upto) for cls in self._agent_class._feature_classes)]

        date = max(filter(None, await self.database.read(read)), default=written_at)
        if date is None:
            known = [copy.copy(other) for first in self._shared.dates for other in first.log.others]
            return DateLog(date=now, first_date=now, others=known)
        return DateLog(date=date, first_date=date, is_estimated=True)

    def _sleep(self) -> Awaitable[None]:
        try:
            if (seconds := self.hooks.context.run(self.agent.wake_after)) < math.inf:
                self._alarm = self._waking_clock.call_later(seconds, lambda: None)
        except ANY_FAILURE as error:
            self.hooks.log_failure("hook_failed", error, "wake_after")
        for feature in self.features:
            self.hooks.start(feature.on_sleep)
        self.agent_clock.stop()
        self.date.on_jump.clear()
        self.hooks.cancel_background()
        self.agent._instance = cast(Instance, _DetachedHost(self))
        del self.agent, self.features
        return self._release_file()

    async def _release_file(self) -> None:
        try:
            await self.database.flush()  # `wake_after` may have used it
            await self._wake_at_next_expiry()
        except StorageError as error:
            self._fail(error)
        else:
            await self.database.release()

    async def _wake_at_next_expiry(self) -> None:
        """To store the date. A start after a long idle time would otherwise give the message new life."""
        if self._expiry_alarm:
            self._expiry_alarm.cancel()
        if self.broker.has_deadlines:
            with suppress(sqlite3.Error):
                if due := await self.database.read(partial(steady_date.next_expiry, now=self.date.time())):
                    self._expiry_alarm = self._waking_clock.call_later(due - self.date.time(), self.date.save)

    def _when_awake(self, callback: Callable[[], object]) -> None:
        self.hibernation.when_awake(lambda: self.ending or callback())

    def _new_clock(self) -> InstanceClock:
        clock = InstanceClock(self.hooks.context)
        if self._shared.is_dormant:
            clock.stop()
        return clock

    # Ending

    async def stop(self) -> None:
        self._end(Close.GOING_AWAY, Unavailable("The gateway is stopping"))
        assert self.ending
        await self.ending

    def destroy(self) -> None:
        self._is_destroyed = True
        if self._end(Close.GOING_AWAY, Unavailable("The instance was destroyed")):
            self._on_end(self, None)

    def restart(self) -> None:
        """Its clients connect again, to an instance that starts from the file."""
        if self._end(Close.GOING_AWAY, Unavailable("The hub is starting again")):
            self._on_end(self, None)

    def _fail(self, error: GatewayError) -> None:
        if self._end(Close.GOING_AWAY if isinstance(error, Moved) else Close.INTERNAL_ERROR, error):
            self._on_end(self, error)

    def _on_broken(self) -> None:
        """Memory holds changes that the file will never take."""
        database = self.database
        self._fail(database.damage or database.moved or StorageError("The hub could not store a change"))

    def _end(self, code: int, why: GatewayError) -> bool:
        if self.ending:
            return False
        self.hibernation.end_reason, self.hooks.takes_background = why, False
        self.ending = asyncio.create_task(self._close(), context=contextvars.Context())
        self.clock.stop()
        self.mcp.stop()
        if hasattr(self, "agent_clock"):
            self.agent_clock.stop()
        self.hooks.cancel_background()
        if not self.hibernation.is_awake:
            self._store.detach()  # it is not woken merely to note when its clients left
        elif not (self._shared.is_dormant or self.database.failure):
            self.date.save()
        if self.connections:
            self.broker.stop()
            for connection in list(self.connections):
                connection.close(code, str(why))
        return True

    async def _close(self) -> None:
        if self.connections:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_gone.wait(), _STOP_STEP_SECONDS)
        transition = self.hibernation.transition
        if running := self.hooks.tasks | ({transition} if transition else set()):
            _, stuck = await asyncio.wait(running, timeout=_STOP_STEP_SECONDS)
            for task in stuck:
                task.cancel()
        try:
            await self.database.close()
            if self._is_destroyed:
                await self.database.erase()
        finally:
            for connection in list(self.connections):
                connection._outbox.finish_closing()  # no commit is left to wait for
            self._shared.awake.remove(self.hibernation)
