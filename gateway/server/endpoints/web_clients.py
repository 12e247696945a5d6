"""One conversation with a JSON client over WebSocket."""

import asyncio
import secrets
import time
from contextlib import ExitStack, suppress
from functools import partial

from aiohttp import web

from gateway.access import Address, Credential
from gateway.agents.connection import MAX_TAG_CHARACTERS, Close, ConnectionContext
from gateway.agents.connections.web import WebConnection, error_frame
from gateway.agents.hooks import AgentFailed
from gateway.agents.runtime.instance import Instance
from gateway.errors import BadRequest, GatewayError
from gateway.server.core import Gateway
from gateway.server.net.websocket import MAY_SET_STATE, WebSocket

# After this much of one client's input, other clients and its own async calls get a turn.
_TURN_SECONDS = 0.005
_TURN_MESSAGES = 100


async def serve_web_client(
    gateway: Gateway, request: web.Request, address: Address, credential: Credential
) -> web.StreamResponse:
    grant = credential.grant
    connection_id = request.query.get("_pk") or secrets.token_urlsafe(16)[:21]
    if len(connection_id) > MAX_TAG_CHARACTERS:
        raise BadRequest(f"_pk has at most {MAX_TAG_CHARACTERS} characters")
    connection_id = gateway.logins.without_tokens(connection_id)
    try:
        instance = await gateway.registry.get(address)
    except AgentFailed as failure:
        return await _turn_away(gateway, request, failure)

    with ExitStack() as stack:
        with instance.hibernation.staying_awake():
            socket = await WebSocket.accept(request, instance.limits.packet_bytes, is_mqtt=False)
            stack.enter_context(gateway.tracking(socket))
            connection = WebConnection(instance, connection_id, grant, socket)
            if request[MAY_SET_STATE]:
                socket.allow_back(connection.returnable_bytes)
            stack.callback(
                instance.hibernation.when_awake,
                lambda: connection.closed(socket.close_code, socket.close_reason),
            )
            stack.enter_context(
                gateway.token_watcher.watching(credential, partial(connection.close, Close.POLICY))
            )
            await connection.open(ConnectionContext(request))
        await _read(socket, connection, instance)
    return socket.response


async def _turn_away(gateway: Gateway, request: web.Request, failure: AgentFailed) -> web.StreamResponse:
    socket = await WebSocket.accept(request, gateway.settings.limits.packet_bytes, is_mqtt=False)
    with gateway.tracking(socket):
        socket.write([error_frame(str(failure))])
        socket.close(Close.INTERNAL_ERROR, str(failure))
        await socket.read_to_end()
    return socket.response


async def _read(socket: WebSocket, connection: WebConnection, instance: Instance) -> None:
    def take_at_once(message: str | bytes) -> bool:
        if instance.database.must_pause or not instance.hibernation.use():
            return False
        connection.receive(message)
        instance.database.between_changes()
        return True

    socket.set_shortcut(take_at_once)
    busy, count = 0.0, 0
    while (message := await socket.receive()) is not None:
        if instance.database.must_pause:
            await instance.database.pause()
        if not instance.hibernation.use():
            with suppress(GatewayError):  # which closes the connection
                await instance.hibernation.wake()
        started = time.monotonic()
        connection.receive(message)
        busy += time.monotonic() - started
        count += 1
        if busy >= _TURN_SECONDS or count >= _TURN_MESSAGES:
            busy, count = 0.0, 0
            await asyncio.sleep(0)
