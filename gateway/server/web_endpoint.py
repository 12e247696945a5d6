"""One conversation with a JSON client over WebSocket."""

import asyncio
import secrets

from aiohttp import web

from gateway.access import Address, Grant
from gateway.agents.connection import MAX_TAG_CHARACTERS, Close, ConnectionContext
from gateway.agents.instance import AgentFailed, Instance
from gateway.agents.web_connection import WebConnection, error_frame
from gateway.errors import BadRequest
from gateway.server.core import Gateway
from gateway.server.sockets import WebSocket

# Other clients get a turn after this many of one client's messages.
_TURN_MESSAGES = 100


async def serve_web_client(
    gateway: Gateway, request: web.Request, address: Address, grant: Grant, token: str | None
) -> web.WebSocketResponse:
    connection_id = request.query.get("_pk") or secrets.token_urlsafe(16)[:21]
    if len(connection_id) > MAX_TAG_CHARACTERS:
        raise BadRequest(f"_pk has at most {MAX_TAG_CHARACTERS} characters")
    instance: Instance | AgentFailed
    try:
        instance = await gateway.registry.get(address)
    except AgentFailed as failure:
        instance = failure

    socket = await WebSocket.accept(request, gateway.settings.limits.packet_bytes, is_mqtt=False)
    with gateway.tracking(socket):
        if isinstance(instance, AgentFailed):
            socket.write([error_frame(str(instance))])
            socket.close(Close.INTERNAL_ERROR, str(instance))
            await socket.read_to_end()
            return socket.response
        connection = WebConnection(instance, connection_id, grant, socket)
        try:
            with gateway.watching_token(
                token, lambda: connection.close(Close.POLICY, "The token was revoked")
            ):
                await connection.open(ConnectionContext(request))
                await _read(socket, connection, instance)
        finally:
            connection.closed(socket.close_code, socket.close_reason)
    return socket.response


async def _read(socket: WebSocket, connection: WebConnection, instance: Instance) -> None:
    count = 0
    while (message := await socket.receive()) is not None:
        if instance.database.must_pause:
            await instance.database.pause()
        connection.receive(message)
        count += 1
        if count % _TURN_MESSAGES == 0:
            await asyncio.sleep(0)
