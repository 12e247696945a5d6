"""Which instance a client means, and why it cannot be reached."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from yarl import URL

from gateway.errors import BadRequest, Unavailable
from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import BadAddress

_INSTANCE = re.compile(r"(?P<gateway>[^?#@]+?)(?P<path>/agents/[\w.-]+/((?![/?#])[!-~])+)/*", re.ASCII)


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
