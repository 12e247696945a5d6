"""A client of an instance, whichever protocol it speaks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from gateway.access import Grant
from gateway.agents.connections.outbox import Outbox, Socket
from gateway.agents.hooks import Caller, current
from gateway.agents.incidents import Incident
from gateway.times import now_ms

if TYPE_CHECKING:
    from aiohttp import web

    from gateway.agents.connections.dispatch import Call
    from gateway.agents.runtime.instance import Instance

MAX_TAGS = 10
MAX_TAG_CHARACTERS = 256


class Close:
    """The WebSocket close codes that the gateway uses. They describe MQTT over TCP too."""

    NORMAL = 1000
    GOING_AWAY = 1001
    NO_CODE = 1005
    DROPPED = 1006
    POLICY = 1008
    TOO_BIG = 1009
    INTERNAL_ERROR = 1011
    TRY_AGAIN_LATER = 1013


class ConnectionContext(NamedTuple):
    request: web.Request | None  # the upgrade request; None over plain TCP

    @property
    def query(self) -> Mapping[str, str]:
        return {} if self.request is None else self.request.query


class Connection(ABC):
    """Agents use `id`, `tags`, `state`, `set_state`, `send`, `close`, `grant` and the like.

    Names with an underscore belong to the agent core. The two flags are among them, apart from
    `state`, so that nothing an agent keeps there can reveal or change them.
    """

    is_mqtt: ClassVar[bool]
    protocol: str  # for people to read

    def __init__(self, instance: Instance, connection_id: str, grant: Grant, socket: Socket) -> None:
        self.id = connection_id
        self.grant = grant
        self.peer = socket.peer
        self.connected_at = now_ms()
        self.tags: tuple[str, ...] = (connection_id,)
        self.state: Any = None

        self._instance = instance
        self._outbox = Outbox(socket, instance.database, instance.limits.unsent_bytes, self._caught_up)
        self._readonly = True
        self._protocol_enabled = False
        self._calls: set[Call] = set()
        self._joined = False

    @property
    def is_open(self) -> bool:
        return not self._outbox.closed

    def set_state(self, state: Any) -> None:
        """Keep any value with this connection. It is never sent or stored."""
        self.state = state

    @abstractmethod
    def send(self, message: str | bytes) -> None: ...

    @abstractmethod
    def close(self, code: int = Close.NORMAL, reason: str = "") -> None: ...

    @abstractmethod
    def _drained(self) -> None:
        """The client has caught up with what was sent to it."""

    def _caught_up(self) -> None:
        self._instance.hibernation.when_awake(lambda: self._drained() if self.is_open else None)

    def _send_mcp_servers(self) -> None:  # noqa: B027 (only web clients are told)
        """They have changed, or the instance has woken."""

    def _note_incident(self, reason: str) -> None:
        incident = Incident(self.id, self.grant.name, self.protocol, self.peer, reason)
        self._instance.incidents.add(self._instance.address, incident)

    def _send_broadcast(self, message: str | bytes) -> None:
        self.send(message)

    def _queue_greeting(self, ctx: ConnectionContext) -> None:  # noqa: B027 (only web clients are greeted)
        """Runs between the hooks that set the flags and `on_connect`."""

    async def _run_connect_hooks(self, ctx: ConnectionContext) -> None:
        """Call from the task that reads the socket, which acts for this connection from here on."""
        instance, agent = self._instance, self._instance.agent
        current.set(Caller(instance, self, ctx.request, self.grant))

        tags = await instance.hooks.call(agent.get_connection_tags, self, ctx)
        self.tags = tuple(dict.fromkeys([self.id, *tags]))
        if len(self.tags) > MAX_TAGS or not all(0 < len(tag) <= MAX_TAG_CHARACTERS for tag in tags):
            raise ValueError(
                f"a connection has up to {MAX_TAGS} tags of 1 to {MAX_TAG_CHARACTERS} characters"
            )

        # A hook can take rights away, but never give more than the token has.
        readonly = await instance.hooks.call(agent.should_connection_be_readonly, self, ctx)
        agent.set_connection_readonly(self, bool(readonly))
        wanted = await instance.hooks.call(agent.should_send_protocol_messages, self, ctx)
        self._protocol_enabled = bool(wanted) and not self.is_mqtt and self.grant.may_see_state

        if self.is_open:
            instance.add_connection(self)
            self._joined = True
            self._queue_greeting(ctx)
            await instance.hooks.call(agent.on_connect, self, ctx)
        current.set(Caller(instance, self, None, self.grant))

    def _leave(self, code: int, reason: str) -> None:
        self._outbox.discard()
        for call in list(self._calls):
            call.abandon()
        if self._joined:
            self._joined = False
            instance = self._instance
            instance.remove_connection(self)
            if instance.hibernation.is_awake:
                instance.hooks.start(instance.agent.on_close, self, code, reason, code != Close.DROPPED)
