"""One MCP server: its state, and the task that keeps connecting to it."""

from __future__ import annotations

import asyncio
import contextvars
import importlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from structlog.typing import FilteringBoundLogger

from gateway.agents.mcp.offer import McpServerStatus, Offer, State, check_fits
from gateway.agents.mcp.target import Target
from gateway.agents.tasks.task import Retry
from gateway.errors import GatewayError, Unavailable
from gateway.limits import Limits

if TYPE_CHECKING:
    from gateway.agents.mcp.session import Session


_BACKOFF = Retry(first_seconds=1, longest_seconds=30)
_CLOSE_SECONDS = 3


class McpServer:
    def __init__(
        self,
        server_id: str,
        target: Target,
        limits: Limits,
        log: FilteringBoundLogger,
        on_change: Callable[[], None],
        offered_bytes: Callable[[], int],
    ) -> None:
        """`offered_bytes` is the size of all the instance's offers."""
        self.id = server_id
        self.target = target
        self.state: State = "not-connected"
        self.error: str | None = None
        self.offer = Offer()
        self._limits = limits
        self._log = log
        self._on_change = on_change
        self._offered_bytes = offered_bytes
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._first_attempt_ended = asyncio.Event()
        self._reasons: set[str] = set()  # those given since it was last ready

    def start(self) -> None:
        self.state = "connecting"
        # A context of its own, or it would keep the agent and the connection that added it.
        self._task = asyncio.create_task(self._keep_connected(), context=contextvars.Context())

    def stop(self) -> None:
        if self._task:
            _end(self._task)
        self._task = self._session = None
        self._first_attempt_ended.set()

    def describe(self) -> McpServerStatus:
        return {
            "name": self.target.name,
            "server_url": self.target.shown_url,
            "state": self.state,
            "auth_url": None,
            "error": self.error,
            "instructions": self.offer.instructions,
            "capabilities": self.offer.capabilities,
        }

    async def ready(self) -> Session:
        """Waits for the first attempt to connect, and for no later one."""
        if self._task:
            await self._first_attempt_ended.wait()
        if self._session is None:
            reason = self.error or "It was removed or replaced, or the gateway is not serving"
            raise Unavailable(f"The MCP server {self.target.name!r} is not connected. {reason}")
        return self._session

    async def _keep_connected(self) -> None:
        failures = 0
        while self._task:  # closing a session can turn its cancellation into an error
            began = time.monotonic()
            try:
                await self._follow()
            except GatewayError as error:
                self._failed(str(error))
            except Exception as error:
                self._failed(f"Connecting failed with {type(error).__name__}")
            has_lasted = time.monotonic() - began > _BACKOFF.longest_seconds
            failures = 1 if has_lasted else failures + 1
            await asyncio.sleep(_BACKOFF.pause_after(failures))

    async def _follow(self) -> None:
        module = await asyncio.to_thread(importlib.import_module, "gateway.agents.mcp.session")
        session: Session = module.Session(self.target, self._limits)
        async with session.connected():
            if self._task is None:
                return
            if self.state == "connecting":  # a retry shows nothing until it has worked
                self._show("connected", Offer())
            async for offer in session.offers(self.id):
                if offer == self.offer:
                    continue
                check_fits(self._offered_bytes() - self.offer.size + offer.size, self._limits)
                if self.state != "ready":
                    self._log.info("mcp_server_ready", server=self.target.name)
                self._session = session
                self._reasons.clear()
                self._show("ready", offer)

    def _failed(self, reason: str) -> None:
        self._session = None
        if self._task and reason not in self._reasons:
            self._reasons.add(reason)
            self._log.warning("mcp_server_failed", server=self.target.name, reason=reason)
            self._show("failed", Offer(), reason)

    def _show(self, state: State, offer: Offer, error: str | None = None) -> None:
        self.state, self.offer, self.error = state, offer, error
        self._on_change()
        if state != "connected":
            self._first_attempt_ended.set()


def _end(task: asyncio.Task[None]) -> None:
    """The HTTP client swallows a cancellation that comes just as its socket connects."""
    if task.cancel():
        task.get_loop().call_later(_CLOSE_SECONDS, _end, task)
