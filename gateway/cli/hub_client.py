"""The client of the one hub that a data command means."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from yarl import URL

from gateway.access import DEFAULT_HUB
from gateway.cli.target import Target
from gateway.client import Client, HttpClient
from gateway.client.remote import Remote, http_endpoint
from gateway.errors import Forbidden, NotFound
from gateway.logs import configure_logging
from gateway.server.local import local_access
from gateway.settings import load_settings
from gateway_devices.endpoint import Endpoint

_SILENCE_SECONDS = 300


class HubClient(HttpClient):
    def __init__(self, endpoint: Endpoint, token: str, *, is_serving: bool) -> None:
        self.hub = endpoint.hub or DEFAULT_HUB.instance
        self.is_serving = is_serving
        self.is_new_hub = False
        self._endpoint = endpoint
        super().__init__(self._hub_url(), token, timeout=_SILENCE_SECONDS)

    async def choose_hub(self, *, create: bool) -> None:
        """Any request to a hub would create it, so first ask which there are."""
        try:
            async with self._request("GET", URL(f"{self._endpoint}/session")) as response:
                hubs = await self._field(response, "hubs")
        except Forbidden:
            raise Forbidden("this command needs an admin or viewer token for a hub") from None
        if self._endpoint.hub is None and len(hubs) == 1:
            self.hub = hubs[0]
            self._remote = Remote(self._hub_url(), self.token)
        self.is_new_hub = self.hub not in hubs
        if self.is_new_hub and not create:
            raise NotFound(f"there is no hub {self.hub!r} to read: choose from {', '.join(hubs)}")

    async def download(self, query: dict[str, str]) -> AsyncGenerator[bytes]:
        async with self.request("GET", "/export", query=query) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def stream(self, method: str, *arguments: object) -> AsyncGenerator[Any]:
        """The chunks of an endless call. Over a WebSocket, whose pings tell silence from a lost link."""
        async with (
            Client(self.url, self.token, query={"protocol": "false"}) as client,
            aclosing(client.stream(method, *arguments)) as chunks,
        ):
            async for chunk in chunks:
                yield chunk

    def _hub_url(self) -> str:
        return self._endpoint._replace(hub=self.hub).url("http")


@asynccontextmanager
async def connect(target: Target, *, create: bool) -> AsyncIterator[HubClient]:
    async with AsyncExitStack() as stack:
        url, token, is_serving = target.url, target.token, True
        if url is None:
            configure_logging("error")  # the gateway may be about to run in this process
            settings = load_settings(target.config, data=target.data)
            local = await stack.enter_async_context(local_access(settings, create=create))
            url, token, is_serving = local.url, local.token, local.is_serving
        client = HubClient(http_endpoint(url, target.hub), token, is_serving=is_serving)
        await stack.enter_async_context(client)
        await client.choose_hub(create=create)
        yield client
