"""On whose behalf an agent's code is running."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from aiohttp import web

    from gateway.access import Grant
    from gateway.agents.agent import Agent
    from gateway.agents.connection import Connection
    from gateway.agents.runtime.instance import Instance


class CurrentAgent(NamedTuple):
    agent: Agent | None = None
    connection: Connection | None = None
    request: web.Request | None = None
    grant: Grant | None = None  # None when the server itself is acting


class Caller(NamedTuple):
    """Names the instance and not its agent, which a connection may outlast."""

    instance: Instance | None = None
    connection: Connection | None = None
    request: web.Request | None = None
    grant: Grant | None = None


current: ContextVar[Caller] = ContextVar("current", default=Caller())  # noqa: B039 (immutable)


def current_token() -> str | None:
    """Its name."""
    return grant.name if (grant := current.get().grant) else None


def get_current_agent() -> CurrentAgent:
    """The agent, and the connection or HTTP request and its token, behind the running hook or method."""
    instance, connection, request, grant = current.get()
    # As `CurrentAgent(…)`, at half the cost.
    return tuple.__new__(CurrentAgent, (getattr(instance, "agent", None), connection, request, grant))
