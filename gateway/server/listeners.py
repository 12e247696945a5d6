"""Opening the ports."""

import asyncio
import errno
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from aiohttp.http import HttpProcessingError

from gateway.errors import BadRequest, Unavailable
from gateway.server.app import make_app
from gateway.server.core import Gateway, Listener
from gateway.server.mqtt_endpoint import MqttConversation
from gateway.server.sockets import TcpProtocol
from gateway.settings import Tls

_LOOPBACK = "127.0.0.1"
_BACKLOG = 4096  # after an outage, every device returns at once


class Addresses(NamedTuple):
    """Each is `host:port`, as a client on this machine would write it."""

    http: str
    mqtt: str
    https: str | None = None
    mqtts: str | None = None


@asynccontextmanager
async def listening(gateway: Gateway) -> AsyncIterator[Addresses]:
    settings, loop = gateway.settings, asyncio.get_running_loop()
    context = _tls_context(settings.tls)
    _quieten_aiohttp()
    # No access log: a token may be in the query.
    runner = web.AppRunner(make_app(gateway), access_log=None, shutdown_timeout=1, keepalive_timeout=75)
    await runner.setup()
    servers: list[asyncio.Server] = []

    def mqtt() -> asyncio.Protocol:
        return TcpProtocol(lambda socket: MqttConversation(gateway, socket).run())

    async def bind(
        protocol: Callable[[], asyncio.Protocol],
        host: str,
        port: int,
        setting: str,
        tls: ssl.SSLContext | None = None,
    ) -> str:
        patience = settings.limits.connect_seconds if tls else None
        try:
            server = await loop.create_server(
                protocol, host, port, ssl=tls, ssl_handshake_timeout=patience, backlog=_BACKLOG
            )
        except (OSError, ValueError) as error:
            raise Unavailable(f"cannot listen on {host} port {port}: {_explain(error, setting)}") from None
        servers.append(server)
        scheme = ("mqtt" if protocol is mqtt else "http") + ("s" if tls else "")
        gateway.listeners += (Listener(scheme, *bound.getsockname()[:2]) for bound in server.sockets)
        name = {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(host, host)
        return f"{f'[{name}]' if ':' in name else name}:{server.sockets[0].getsockname()[1]}"

    try:
        http, host, tls = runner.server, settings.host, settings.tls
        assert http
        # With a certificate, tokens should not cross the network in the clear by oversight.
        plain_host = _LOOPBACK if context and not tls.keep_plain else host
        # HTTP last, so that a healthy answer means that every port is open.
        plain_mqtt = await bind(mqtt, plain_host, settings.mqtt_port, "--mqtt-port")
        mqtts = await bind(mqtt, host, tls.mqtt_port, "tls.mqtt_port", context) if context else None
        https = await bind(http, host, tls.port, "tls.port", context) if context else None
        yield Addresses(await bind(http, plain_host, settings.port, "--port"), plain_mqtt, https, mqtts)
    finally:
        for server in servers:
            server.close()
        await gateway.close()  # first, because aiohttp stops reading the clients that it is about to close
        await runner.cleanup()


def _explain(error: OSError | ValueError, setting: str) -> str:
    if isinstance(error, ValueError | socket.gaierror) or not error.errno:
        return "this machine has no such address"
    if error.errno == errno.EADDRINUSE:
        return f"it is in use. Stop the other program, or choose another with {setting}"
    return os.strerror(error.errno)


def _tls_context(tls: Tls) -> ssl.SSLContext | None:
    if tls.certificate is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    files = " and ".join(str(path) for path in (tls.certificate, tls.key) if path)
    try:
        context.load_cert_chain(tls.certificate, tls.key, password=lambda: b"")
    except ssl.SSLError:
        raise BadRequest(f"cannot use {files}: TLS needs a PEM certificate and its unencrypted key") from None
    except OSError as error:
        raise BadRequest(f"cannot read {files}: {error.strerror}") from None
    return context


def _quieten_aiohttp() -> None:
    # We choose the subprotocol ourselves, which it would report as a failure.
    logging.getLogger("aiohttp.websocket").setLevel(logging.ERROR)
    logging.getLogger("aiohttp.server").addFilter(_is_not_bad_http)


def _is_not_bad_http(record: logging.LogRecord) -> bool:
    """The client is told with a 400. The traceback would quote its request, token and all."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )
