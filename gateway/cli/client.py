"""The client of one hub that the data commands share."""

import io
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from gateway.access import DEFAULT_HUB
from gateway.cli.target import Target
from gateway.errors import BadRequest, Forbidden, GatewayError, NotFound, OverLimit, Unauthorized, Unavailable
from gateway.logs import configure_logging
from gateway.server.local import local_access
from gateway.settings import load_settings
from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import BadAddress

_ERRORS = {e.status: e for e in (BadRequest, Unauthorized, Forbidden, NotFound, OverLimit, Unavailable)}
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=300)  # a download may take any time in all
_HEARTBEAT_SECONDS = 30
_DATA_MESSAGES = (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY)


class Client:
    def __init__(self, http: aiohttp.ClientSession, endpoint: Endpoint, *, is_serving: bool) -> None:
        self.is_serving = is_serving
        self.is_new_hub = False
        self._http = http
        self._endpoint = endpoint

    @property
    def hub(self) -> str | None:
        return self._endpoint.hub

    async def choose_hub(self, *, create: bool) -> None:
        """Any request to a hub would create it, so first ask which there are."""
        try:
            async with self._request("GET", URL(f"{self._endpoint}/session")) as response:
                hubs = await self._field(response, "hubs")
        except Forbidden:
            raise Forbidden("this command needs an admin or viewer token for a hub") from None
        hub = self.hub or (hubs[0] if len(hubs) == 1 else DEFAULT_HUB.instance)
        self._endpoint, self.is_new_hub = self._endpoint._replace(hub=hub), hub not in hubs
        if self.is_new_hub and not create:
            raise NotFound(f"there is no hub {hub!r} to read: choose from {', '.join(hubs)}")

    async def call(self, method: str, *arguments: object) -> Any:
        body = msgspec.json.encode(arguments)
        async with self._request("POST", self._url(f"/rpc/{method}"), io.BytesIO(body)) as response:
            return await self._field(response, "result")

    async def download(self, query: dict[str, str]) -> AsyncGenerator[bytes]:
        async with self._request("GET", self._url("/export").with_query(query)) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def stream(self, method: str, *arguments: object) -> AsyncGenerator[Any]:
        """The chunks of an endless call. Over a WebSocket, whose pings tell silence from a lost link."""
        with self._explaining():
            async with self._http.ws_connect(
                self._url("").with_query(protocol="false"), heartbeat=_HEARTBEAT_SECONDS, max_msg_size=0
            ) as socket:
                await socket.send_json({"type": "rpc", "id": method, "method": method, "args": arguments})
                while (message := await socket.receive()).type in _DATA_MESSAGES:
                    if reply := _reply_to(method, message.data):
                        if not reply["success"]:
                            raise GatewayError(reply["error"])
                        yield reply.get("result")
        raise Unavailable(f"the connection to the gateway ended: {message.extra or 'it gave no reason'}")

    def _url(self, path: str) -> URL:
        return URL(self._endpoint.url("http") + path, encoded=True)  # a hub's name is never decoded

    @asynccontextmanager
    async def _request(
        self, method: str, url: URL, body: io.BytesIO | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        with self._explaining():
            async with self._http.request(method, url, data=body, allow_redirects=False) as response:
                if response.status == OverLimit.status and response.content_type != "application/json":
                    raise OverLimit("a proxy refused the request as too large")
                if response.status != 200:
                    raise _ERRORS.get(response.status, GatewayError)(await self._field(response, "error"))
                yield response

    async def _field(self, response: aiohttp.ClientResponse, name: str) -> Any:
        try:
            return msgspec.json.decode(await response.read())[name]
        except (ValueError, LookupError, TypeError):
            problem = self._endpoint.unreachable(f"something else answers there, with HTTP {response.status}")
            raise Unavailable(str(problem)) from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.ClientPayloadError:
            raise Unavailable("the gateway's answer broke off, and is incomplete") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(str(self._endpoint.unreachable(error))) from None


@asynccontextmanager
async def connect(target: Target, *, create: bool) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        url, token, is_serving = target.url, target.token, True
        if url is None:
            configure_logging("error")  # the gateway may be about to run in this process
            settings = load_settings(target.config, data=target.data)
            local = await stack.enter_async_context(local_access(settings, create=create))
            url, token, is_serving = local.url, local.token, local.is_serving
        endpoint = _parse(url, target.hub)
        http = aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}, timeout=_TIMEOUT)
        client = Client(await stack.enter_async_context(http), endpoint, is_serving=is_serving)
        await client.choose_hub(create=create)
        yield client


def _parse(url: str, hub: str | None) -> Endpoint:
    try:
        endpoint = Endpoint.parse(url, hub)
    except BadAddress as error:
        raise BadRequest(str(error)) from None
    if endpoint.is_tcp:
        raise BadRequest("this command needs the gateway's http:// or https:// address")
    return endpoint._replace(scheme="https" if endpoint.is_secure else "http")


def _reply_to(call_id: str, message: str | bytes) -> dict[str, Any] | None:
    """None for anything else, such as what an agent broadcasts."""
    try:
        frame = msgspec.json.decode(message, type=dict[str, Any])
    except ValueError:
        return None
    return frame if (frame.get("type"), frame.get("id")) == ("rpc", call_id) else None
