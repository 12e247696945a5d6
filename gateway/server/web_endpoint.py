"""One conversation with a JSON client over WebSocket."""

import asyncio
import secrets
import time

from aiohttp import web

from gateway.access import Address, Grant
from gateway.agents.connection import MAX_TAG_CHARACTERS, Close, ConnectionContext
from gateway.agents.instance import AgentFailed, Instance
from gateway.agents.web_connection import WebConnection, error_frame
from gateway.errors import BadRequest
from gateway.server.core import Gateway
from gateway.server.sockets import WebSocket

# After this much of one client's input, other clients and its own async calls get a turn.
_TURN_SECONDS = 0.005
_TURN_MESSAGES = 100


async def serve_web_client(
    gateway: Gateway, request: web.Request, address: Address, grant: Grant, token: str | None
) -> web.WebSocketResponse:
    connection_id = request.query.get("_pk") or secrets.token_urlsafe(16)[:21]
    if len(connection_id) > MAX_TAG_CHARACTERS:
        raise BadRequest(f"_pk has at most {MAX_TAG_CHARACTERS} characters")
    instance: Instance | AgentFailed
    try:
        instance = await gateway.registry.get_for(grant, address)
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
    busy, count = 0.0, 0
    while (message := await socket.receive()) is not None:
        if instance.database.must_pause:
            await instance.database.pause()
        started = time.monotonic()
        connection.receive(message)
        busy += time.monotonic() - started
        count += 1
        if busy >= _TURN_SECONDS or count >= _TURN_MESSAGES:
            busy, count = 0.0, 0
            await asyncio.sleep(0)
