"""A sensor with no MQTT: it calls the hub's methods, as JSON over WebSocket."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

import aiohttp

from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import TokenRefused

_TIMEOUT_SECONDS = 10
_CLOSE_SECONDS = 0.5
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class RpcLink:
    def __init__(self, endpoint: Endpoint, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._endpoint = endpoint
        self._socket = socket
        self._ids = map(str, itertools.count(1))

    async def call(self, method: str, *arguments: object) -> None:
        call_id = next(self._ids)
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await self._socket.send_json({"type": "rpc", "id": call_id, "method": method, "args": arguments})
            async for message in self._socket:
                # Anything else is a broadcast, which need not even be JSON.
                if message.type is aiohttp.WSMsgType.TEXT and '"rpc"' in message.data:
                    reply = message.json()
                    if reply.get("id") == call_id:
                        if not reply["success"]:
                            raise self._endpoint.unreachable(reply["error"])
                        return
        raise self._endpoint.unreachable("the connection closed")


@asynccontextmanager
async def open_rpc(endpoint: Endpoint, token: str) -> AsyncIterator[RpcLink]:
    """`?type=sensor` spares it the hub's state, which it has no use for."""
    closing = aiohttp.ClientWSTimeout(ws_close=_CLOSE_SECONDS)
    async with (
        _session(endpoint, token) as session,
        session.ws_connect(endpoint.url("ws"), params={"type": "sensor"}, timeout=closing) as socket,
    ):
        yield RpcLink(endpoint, socket)


async def check_may_report(endpoint: Endpoint, token: str) -> None:
    """Report nothing over HTTP, where a refusal comes with its reason."""
    await call_over_http(endpoint, token, "reportReadings", [[]])


async def call_over_http(endpoint: Endpoint, token: str, method: str, arguments: object) -> None:
    """`arguments` is a list, or an object that names them."""
    async with (
        _session(endpoint, token) as session,
        session.post(f"{endpoint.url('http')}/rpc/{method}", json=arguments) as response,
    ):
        body = await response.json()
    match body:
        case {"result": _}:
            return
        case {"error": reason} if response.status in _REFUSALS:
            raise TokenRefused(f"the gateway refused the token: {reason}")
        case {"error": reason} if response.status == HTTPStatus.BAD_REQUEST:
            raise endpoint.unreachable(reason)
    raise endpoint.unreachable(f"it answered {response.status} {response.reason}")


@asynccontextmanager
async def _session(endpoint: Endpoint, token: str) -> AsyncIterator[aiohttp.ClientSession]:
    try:
        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"}, timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        ) as session:
            yield session
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if isinstance(error, aiohttp.WSServerHandshakeError) and error.status in _REFUSALS:
            raise TokenRefused("the gateway refused the token") from error
        raise endpoint.unreachable(error) from error
