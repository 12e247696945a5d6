"""Which instance a client means, and typed errors for why it cannot be reached or refuses."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from yarl import URL

from gateway.errors import (
    BadRequest,
    Forbidden,
    GatewayError,
    NotFound,
    OverLimit,
    TooManyRequests,
    Unauthorized,
    Unavailable,
)
from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import BadAddress

_INSTANCE = re.compile(r"(?P<gateway>[^?#@]+?)(?P<path>/agents/[\w.-]+/((?![/?#])[!-~])+)/*", re.ASCII)

_REFUSALS = (BadRequest, Unauthorized, Forbidden, NotFound, OverLimit, TooManyRequests, Unavailable)
_BY_STATUS = {error.status: error for error in _REFUSALS}


class Remote:
    """No error quotes the URL as it was given, which may hold a token."""

    def __init__(self, url: str, token: str) -> None:
        if not (parts := _INSTANCE.fullmatch(url.strip())):
            raise BadRequest(
                "the URL of an instance looks like http://127.0.0.1:8080/agents/sensor-hub/default,"
                " with no query or password"
            )
        self.endpoint = http_endpoint(parts["gateway"])
        self.url = f"{self.endpoint}{parts['path']}"
        self.token = token.strip()
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise BadRequest("the token is the one line that `gateway token create` prints")

    def at(self, path: str = "") -> URL:
        return URL(self.url + path, encoded=True)  # an instance's name is never decoded

    def session(self, timeout: aiohttp.ClientTimeout) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(headers={"Authorization": f"Bearer {self.token}"}, timeout=timeout)

    def unreachable(self, cause: BaseException | str) -> Unavailable:
        return Unavailable(str(self.endpoint.unreachable(cause)))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """aiohttp's own errors can show a request's headers, so none is let out."""
        try:
            yield
        except aiohttp.ClientPayloadError:
            raise Unavailable("the gateway's answer broke off, and is incomplete") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.unreachable(error) from None


def http_endpoint(url: str, hub: str | None = None) -> Endpoint:
    try:
        endpoint = Endpoint.parse(url, hub)
    except BadAddress as error:
        raise BadRequest(str(error)) from None
    if endpoint.is_tcp:
        raise BadRequest("this needs the gateway's http:// or https:// address")
    return endpoint._replace(scheme="https" if endpoint.is_secure else "http")


def from_status(status: int, message: str) -> GatewayError:
    return _BY_STATUS.get(status, GatewayError)(message)


def from_state_error(message: str, reason: str | None) -> GatewayError:
    """The protocol has two, and fixes their words."""
    kind = Forbidden if message == "Connection is readonly" else BadRequest
    return kind(f"{message}: {reason}" if reason else message)


def from_handshake(status: int) -> GatewayError | None:
    """aiohttp keeps only the status of a refused upgrade. None if it is not one that a gateway gives."""
    causes = {
        400: "it serves no agent of that name, or the instance's name is not valid",
        401: "the token is not valid",
        403: "the token may not use this instance",
        404: "there is no such instance",
        413: "it has reached a limit",
        503: "it cannot serve the instance now",
    }
    if status not in causes:
        return None
    return from_status(status, f"the gateway refused the connection: {causes[status]}")


def from_close(code: int, reason: str) -> GatewayError:
    """Forbidden for the codes by which the protocol says not to come back."""
    if code == 1009:
        return OverLimit("the connection to the gateway ended: a message was too large (see packet_bytes)")
    kind = Forbidden if code == 1008 or 4000 <= code <= 4999 else Unavailable
    return kind(f"the connection to the gateway ended: {reason or 'it gave no reason'}")
