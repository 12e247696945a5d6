"""One conversation with a JSON client over WebSocket."""

import secrets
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
from gateway.server.net.sockets import Continuation, Input
from gateway.server.net.websocket import MAY_SET_STATE, WebSocket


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
        return await _refuse(gateway, request, failure)

    with ExitStack() as stack:
        with instance.hibernation.staying_awake():
            socket = await WebSocket.accept(request, instance.limits.packet_bytes, is_mqtt=False)
            stack.enter_context(gateway.tracking(socket))
            connection = WebConnection(instance, connection_id, grant, socket)
            if request[MAY_SET_STATE]:
                socket.allow_returned_state(connection.returnable_bytes)
            stack.callback(
                instance.hibernation.when_awake,
                lambda: connection.closed(socket.close_code, socket.close_reason),
            )
            stack.enter_context(
                gateway.token_watcher.watching(credential, partial(connection.close, Close.POLICY))
            )
            await connection.open(ConnectionContext(request))
        await socket.read_with(partial(_on_input, connection, instance))
    return socket.response


async def _refuse(gateway: Gateway, request: web.Request, failure: AgentFailed) -> web.StreamResponse:
    socket = await WebSocket.accept(request, gateway.settings.limits.packet_bytes, is_mqtt=False)
    with gateway.tracking(socket):
        socket.write([error_frame(str(failure))])
        socket.close(Close.INTERNAL_ERROR, str(failure))
        await socket.read_to_end()
    return socket.response


def _on_input(
    connection: WebConnection, instance: Instance, message: Input, has_waited: bool = False
) -> Continuation | None:
    if not (has_waited or (instance.database.ready_for_input() and instance.hibernation.use())):
        return partial(_wait_and_retry, connection, instance, message)
    connection.receive(message)
    return None


async def _wait_and_retry(connection: WebConnection, instance: Instance, message: Input) -> None:
    await instance.database.pause()
    with suppress(GatewayError):  # which closes the connection
        await instance.hibernation.wake()
    _on_input(connection, instance, message, has_waited=True)
