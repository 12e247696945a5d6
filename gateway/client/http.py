"""Plain HTTP to one instance."""

import io
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from gateway.client.remote import Remote, from_status
from gateway.errors import GatewayError, OverLimit, Unavailable

_CONNECT_SECONDS = 10


class HttpClient:
    """Calls with no lasting connection. `timeout` bounds the gateway's silence, not a whole download."""

    def __init__(self, url: str, token: str, *, timeout: float = 30) -> None:
        self._remote = Remote(url, token)
        self._timeout = aiohttp.ClientTimeout(sock_connect=min(timeout, _CONNECT_SECONDS), sock_read=timeout)
        self._session: aiohttp.ClientSession | None = None

    @property
    def url(self) -> str:
        """The instance's http:// or https:// address."""
        return self._remote.url

    @property
    def token(self) -> str:
        return self._remote.token

    async def __aenter__(self) -> Self:
        self._session = self._remote.session(self._timeout)
        return self

    async def __aexit__(self, *_: object) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def call(self, method: str, /, *arguments: object, **named: object) -> Any:
        """The method's result. Names are as on the wire, in camelCase."""
        if arguments and named:
            raise TypeError("give the arguments either all by position or all by name")
        body = msgspec.json.encode(named or arguments)
        async with self._request("POST", self._remote.at(f"/rpc/{quote(method, safe='')}"), body) as response:
            return await self._field(response, "result")

    @asynccontextmanager
    async def request(
        self,
        method: str,
        path: str = "",
        *,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response from `path` under the instance's address, as its `on_request` gives."""
        url = self._remote.at(path).extend_query(query)
        async with self._request(method, url, body, agent_answers=True) as response:
            yield response

    @asynccontextmanager
    async def _request(
        self, method: str, url: URL, body: bytes | None = None, *, agent_answers: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            raise RuntimeError("use the client inside `async with`")
        data = None if body is None else io.BytesIO(body)  # aiohttp warns of large plain bytes
        with self._remote.explaining():
            async with self._session.request(method, url, data=data, allow_redirects=False) as response:
                if not 200 <= response.status < 300:
                    raise await self._failure(response, agent_answers)
                yield response

    async def _failure(self, response: aiohttp.ClientResponse, agent_answers: bool) -> GatewayError:
        """The gateway's own errors are JSON. An agent's `on_request` may answer anything."""
        status = response.status
        if status == OverLimit.status and response.content_type != "application/json":
            return OverLimit("a proxy refused the request as too large")
        try:
            return from_status(status, await self._field(response, "error"))
        except Unavailable:
            if agent_answers and status <= 500:  # higher ones are a proxy's
                return from_status(status, f"the agent answered with HTTP {status}")
            raise

    async def _field(self, response: aiohttp.ClientResponse, name: str) -> Any:
        try:
            return msgspec.json.decode(await response.read())[name]
        except (ValueError, LookupError, TypeError):
            cause = f"something else answers there, with HTTP {response.status}"
            raise self._remote.unreachable(cause) from None
