"""One connection to an MCP server. Importing this takes a second, so it is done on a thread.

The `mcp` package and its HTTP client repeat URLs in their logs and exceptions. So neither gets out of
this module: every error is put in our own words.
"""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import httpx2
import msgspec
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, INVALID_PARAMS, METHOD_NOT_FOUND, Implementation
from pydantic import BaseModel

from gateway.agents.mcp.http import HttpClient, Unacceptable, too_large
from gateway.agents.mcp.offer import KINDS, Json, Offer
from gateway.agents.mcp.target import Scrubber, Target
from gateway.errors import BadRequest, GatewayError, OverLimit, Unavailable
from gateway.limits import Limits

CONNECT_SECONDS = 15
LIST_SECONDS = 10
MAX_CALLS = 64
MAX_ERROR_CHARACTERS = 500
_VERSION = version("sensorhub-gateway")
_LEAST_PAUSE_SECONDS = 0.25  # between two readings of the lists, however often a server says they changed

for _name in ("client", "mcp.client", "mcp.shared", "httpx2", "httpcore2"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Session:
    _client: Client
    _http: HttpClient

    def __init__(self, target: Target, limits: Limits) -> None:
        self._target = target
        self._limits = limits
        self._scrub = Scrubber(target).scrub
        self._look_again = asyncio.Event()
        self._calls = 0

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Raises only GatewayError, also for whatever goes wrong inside the block."""
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await self._connect(stack)
                stack.callback(asyncio.create_task(self._listen()).cancel)
                yield
        except Exception as error:
            raise self._explain(error) from None

    async def offers(self, server_id: str) -> AsyncIterator[Offer]:
        """What the server offers, now and after each check. Raises once it has gone."""
        while True:
            self._look_again.clear()
            try:
                async with asyncio.timeout(LIST_SECONDS):
                    offer = await self._read_offer(server_id)
            except TimeoutError:
                if not self._calls:  # some servers do one thing at a time
                    raise
            else:
                yield offer
            await asyncio.sleep(_LEAST_PAUSE_SECONDS)
            # A stateless server can tell of no change, and no server tells that it was killed.
            with suppress(TimeoutError):
                async with asyncio.timeout(self._limits.mcp_check_seconds - _LEAST_PAUSE_SECONDS):
                    await self._look_again.wait()

    async def call(self, tool: str, arguments: Json) -> Json:
        if self._calls >= MAX_CALLS:
            raise Unavailable(f"{MAX_CALLS} calls to this MCP server are already under way")
        seconds = self._limits.mcp_call_seconds
        self._calls += 1
        try:
            async with asyncio.timeout(seconds):
                return self._as_json(await self._client.call_tool(tool, arguments))
        except TimeoutError:
            raise Unavailable(f"The tool did not answer within {seconds} seconds") from None
        except Exception as error:
            self._look_again.set()
            raise self._explain_call(error) from None
        finally:
            self._calls -= 1

    async def _connect(self, stack: AsyncExitStack) -> None:
        url, max_bytes = self._target.url, self._limits.mcp_response_bytes
        self._http = await stack.enter_async_context(HttpClient(self._target.headers, max_bytes))
        transport = streamable_http_client(
            url, http_client=self._http, max_sse_event_size=max_bytes, keep_open_on_network_error=True
        )
        try:
            self._client = await stack.enter_async_context(self._client_over(transport, "auto"))
        except Exception:
            if self._http.refusal not in (400, 404, 405):
                raise
            # That is how a server of the older SSE transport answers a POST.
            http = HttpClient(self._target.headers, max_bytes)
            transport = sse_client(
                url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=max_bytes
            )
            self._client = await stack.enter_async_context(self._client_over(transport, "legacy"))
            self._http = http

    def _client_over(self, transport: Any, mode: str) -> Client:
        return Client(
            transport,
            mode=mode,
            client_info=Implementation(name="sensorhub-gateway", version=_VERSION),
            message_handler=self._on_message,
            cache=None,
            validate_tool_results=False,  # a server's schema could keep the event loop busy for ever
        )

    async def _on_message(self, message: object) -> None:
        if getattr(message, "method", "").endswith("/list_changed"):
            self._look_again.set()

    async def _listen(self) -> None:
        """Since the protocol of 2026, a server tells of changes only if asked. Checks cover for any other."""
        with suppress(Exception):
            async with self._client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                self._look_again.set()  # a change until now was told to nobody
                try:
                    async for _ in changes:
                        self._look_again.set()
                finally:
                    self._look_again.set()

    async def _read_offer(self, server_id: str) -> Offer:
        capabilities = self._as_json(self._client.server_capabilities)
        offer = Offer(self._scrub(self._client.instructions), capabilities)
        # Even a server that offers nothing is asked something, to see that it is there.
        for kind in [kind for kind in KINDS if kind in capabilities] or ["tools"]:
            try:
                async for page in self._pages(kind):
                    offer.add(kind, [item | {"serverId": server_id} for item in page], self._limits)
            except MCPError as error:
                if error.code != METHOD_NOT_FOUND or (kind == "tools" and kind in capabilities):
                    raise
        return offer

    async def _pages(self, kind: str) -> AsyncIterator[list[Json]]:
        cursor = None
        for _ in range(self._limits.mcp_list_items + 1):
            page = await getattr(self._client, f"list_{kind}")(cursor=cursor)
            yield self._as_json(page)[kind]
            if not (cursor := page.next_cursor):
                return
        raise OverLimit(f"The server's list of {kind} does not end")

    def _as_json(self, model: BaseModel) -> Json:
        json: Json = self._scrub(msgspec.json.decode(model.model_dump_json(by_alias=True, exclude_none=True)))
        return json

    def _explain_call(self, error: Exception) -> GatewayError:
        """Only the caller sees this, so it may hold the server's own words."""
        if isinstance(error, MCPError) and error.code == INVALID_PARAMS:
            kind: type[GatewayError] = BadRequest
        elif isinstance(error, MCPError) and error.code != CONNECTION_CLOSED and not self._http.refusal:
            kind = Unavailable
        else:
            return self._explain(error)
        return kind(f"The server refused the call: {self._scrub(error.message)}"[:MAX_ERROR_CHARACTERS])

    def _explain(self, error: Exception) -> GatewayError:
        causes = list(_causes(error))

        def caused_by(*kinds: type[BaseException]) -> BaseException | None:
            return next((cause for cause in causes if isinstance(cause, kinds)), None)

        if isinstance(known := caused_by(GatewayError), GatewayError):
            return known
        if known := caused_by(Unacceptable):
            return OverLimit(str(known))
        if any("byte limit" in str(cause) for cause in causes):  # of an event, which has no type of its own
            return OverLimit(too_large(self._limits.mcp_response_bytes))
        if caused_by(ssl.SSLCertVerificationError):
            return Unavailable("The server's TLS certificate is not trusted")
        if caused_by(TimeoutError):
            return Unavailable("The server did not answer in time")
        is_closed = any(isinstance(cause, MCPError) and cause.code == CONNECTION_CLOSED for cause in causes)
        if is_closed or caused_by(httpx2.NetworkError, httpx2.ProtocolError, httpx2.ProxyError, OSError):
            return Unavailable("The connection to the server failed")
        if status := hasattr(self, "_http") and self._http.refusal:
            return Unavailable(f"The server answered with HTTP status {status}{_advice(status)}")
        return Unavailable("The server does not answer as an MCP server should")


def _advice(status: int) -> str:
    if status in (401, 403):
        return ": check its headers"
    if status < 400:
        return ": a redirect is not followed, so give the url that it leads to"
    return ""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _causes(inner)
    elif error:
        yield error
        # The HTTP client hides what it translates.
        yield from _causes(error.__cause__ or (error.__context__ if error.__suppress_context__ else None))
