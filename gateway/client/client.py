"""A lasting connection to one instance."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, Self

from gateway.client.connection import Connection, Frame, encode, open_connection, result_of
from gateway.client.inbox import Inbox, copy_error
from gateway.client.remote import Remote, from_state_error
from gateway.errors import Forbidden, GatewayError, Unauthorized, Unavailable

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 10
_STEADY_SECONDS = 5  # after a connection that lasted this long, retrying starts quickly again


class Client:
    """Follows an instance's state and calls its methods. Once connected, it reconnects by itself.

    async with Client("http://127.0.0.1:8080/agents/counter/room", token) as counter:
        await counter.call("stepBy", 2)
        print(counter.state)
    """

    def __init__(
        self, url: str, token: str, *, timeout: float = 30, query: Mapping[str, str] | None = None
    ) -> None:
        self.timeout = timeout
        self._remote = Remote(url, token)
        self._query = {**(query or {}), "patches": "true", "statuses": "true"}
        self._state: Any = None
        self._connection: Connection | None = None
        self._ending: GatewayError | None = None  # why there will be no further connection
        self._messages: Inbox[str | bytes] = Inbox()
        self._writing = asyncio.Lock()  # a refusal does not say which write it is for
        self._refusal: GatewayError | None = None
        self._changed = asyncio.Event()  # of the state, the connection or the ending
        self._running: asyncio.Task[None] | None = None

    @property
    def url(self) -> str:
        """The instance's http:// or https:// address."""
        return self._remote.url

    @property
    def token(self) -> str:
        return self._remote.token

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.ending is None

    @property
    def state(self) -> Any:
        """The latest state, or None if there is none. It is replaced as it changes: do not edit it."""
        return self._state

    async def __aenter__(self) -> Self:
        if self._running:
            raise RuntimeError("a client connects once: make a new one")
        self._running = asyncio.create_task(self._run())
        try:
            await self._connected()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
            if not self._running.cancelled():
                self._running.result()

    async def states(self) -> AsyncGenerator[Any]:
        """The state now, and after each change. A slow reader skips to the newest."""
        self._check_entered()
        while True:
            yield (shown := self._state)
            while self._state is shown:
                await self._wait_for_change()

    async def set_state(self, state: object) -> None:
        """Replace the whole state. Once this returns it is on disk, and `state` shows the outcome."""
        frame = encode({"type": "cf_agent_state", "state": state})
        async with self._writing:
            async with self._attempt("the write") as connection:
                await connection.catch_up()  # with the refusal of a write that was cancelled
                self._refusal = None
                await connection.send(frame)
                await connection.catch_up()
            if self._refusal is not None:
                raise self._refusal

    async def call(self, method: str, /, *arguments: object) -> Any:
        """The method's result. By then, `state` shows what it stored. A call is never sent twice."""
        async with self._attempt(f"the call of {method}") as connection:
            reply = await connection.last_reply(method, arguments)
        return result_of(reply)

    async def stream(self, method: str, /, *arguments: object) -> AsyncGenerator[Any]:
        """Each chunk of a streaming method, and its final value if it has one. It may take any time."""
        connection = await self._connected_in_time(f"the call of {method}")
        async with aclosing(connection.replies(method, arguments)) as replies:
            async for reply in replies:
                chunk = result_of(reply)
                if "result" in reply:
                    yield chunk

    async def send(self, message: str | bytes) -> None:
        """Send a message to the agent's `on_message`. Nothing acknowledges it."""
        async with self._attempt("the message") as connection:
            await connection.send(message)

    async def messages(self) -> AsyncGenerator[str | bytes]:
        """What the agent has sent or broadcast since connecting, other than state and replies."""
        self._check_entered()
        while True:
            yield await self._messages.get()

    @asynccontextmanager
    async def _attempt(self, what: str) -> AsyncIterator[Connection]:
        """A failure says whether `what` can have reached the agent."""
        connection = await self._connected_in_time(what)
        caveat = f"{what} may or may not have taken effect"
        try:
            async with asyncio.timeout(self.timeout):
                yield connection
        except TimeoutError:
            raise Unavailable(f"no answer in {self.timeout:g} s; {caveat}") from None
        except GatewayError as error:
            raise type(error)(f"{error}; {caveat}") from None

    async def _connected_in_time(self, what: str) -> Connection:
        try:
            async with asyncio.timeout(self.timeout):
                return await self._connected()
        except TimeoutError:
            raise self._remote.unreachable(
                f"no connection in {self.timeout:g} s; {what} was not sent"
            ) from None

    async def _connected(self) -> Connection:
        self._check_entered()
        while self._connection is None or self._connection.ending:
            await self._wait_for_change()
        return self._connection

    def _check_entered(self) -> None:
        if self._running is None:
            raise RuntimeError("use the client inside `async with`")

    async def _wait_for_change(self) -> None:
        if self._ending:
            raise copy_error(self._ending)
        await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _run(self) -> None:
        try:
            await self._stay_connected()
        except GatewayError as error:
            self._ending = error
        finally:
            self._ending = self._ending or Unavailable("the client is closed")
            self._messages.end(self._ending)
            self._notify()

    async def _stay_connected(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while True:
            try:
                async with open_connection(
                    self._remote, self._query, self._receive, self.timeout
                ) as connection:
                    self._connection, opened = connection, time.monotonic()
                    self._notify()
                    await connection.reading
                    if time.monotonic() - opened >= _STEADY_SECONDS:
                        delay = FIRST_RETRY_SECONDS
                    if connection.ending:
                        raise connection.ending
            except GatewayError as error:
                # A first attempt is not repeated, so that a wrong address shows at once.
                if self._connection is None or isinstance(error, Unauthorized | Forbidden):
                    raise
            await asyncio.sleep(delay * random.uniform(0.5, 1))
            delay = min(delay * 2, LONGEST_RETRY_SECONDS)

    def _receive(self, frame: Frame, message: str | bytes) -> None:
        match frame:
            case {"type": "cf_agent_state", "state": state}:
                self._state = state
                self._notify()
            case {"type": "state_patch", "changes": list(changes)}:
                self._state = patched(self._state, changes)
                self._notify()
            case {"type": "cf_agent_state_error", "error": error}:
                self._refusal = from_state_error(str(error), frame.get("reason"))
            case {"type": "cf_agent_identity" | "cf_agent_mcp_servers"}:
                pass
            case _:
                self._messages.put(message, len(message))


def patched(state: Any, changes: list[dict[str, Any]]) -> Any:
    """A new state. The old one stays as it was, and shares the parts that did not change."""
    copies: dict[int, object] = {}  # each branch is copied once, however many changes lie under it

    def own(node: Any) -> Any:
        if id(node) not in copies:
            node = dict(node) if isinstance(node, dict) else {}
            copies[id(node)] = node
        return node

    for change in changes:
        *parents, key = change["path"]
        branch = state = own(state)
        for parent in parents:
            child = branch[parent] = own(branch.get(parent))
            branch = child
        if "value" in change:
            branch[key] = change["value"]
        else:
            branch.pop(key, None)
    return state
