"""Which pages may use a browser's sign-in or MCP, and the CORS answers that let other sites' pages in."""

import re
from collections.abc import Iterable

from aiohttp import hdrs, web

from gateway.errors import Forbidden
from gateway.server.net.proxies import parse_address
from gateway.settings.values import parse_origin

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_PREFLIGHT_SECONDS = 600


class Origins:
    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = {parse_origin(origin) for origin in allowed}

    def check(self, request: web.Request) -> None:
        if not (self._is_absent_or_listed(request) or _is_same_origin(request)):
            raise Forbidden(
                "A page from another origin may not use this browser's sign-in: see allowed_origins"
            )

    def check_for_mcp(self, request: web.Request) -> None:
        """MCP demands this whatever the token, against pages that point their own DNS name at a server."""
        if not (self._is_absent_or_listed(request) or (_is_same_origin(request) and _is_our_host(request))):
            raise Forbidden("A page from this origin may not use MCP: see allowed_origins")

    def _is_absent_or_listed(self, request: web.Request) -> bool:
        origin = request.headers.get(hdrs.ORIGIN)
        return origin is None or origin in self._allowed

    def answer_preflight(self, request: web.Request) -> web.Response:
        """A browser asks before it sends a token, so the question itself has none."""
        method = request.headers[hdrs.ACCESS_CONTROL_REQUEST_METHOD]
        if request.headers.get(hdrs.ORIGIN) not in self._allowed:
            raise Forbidden("This page's origin is not in allowed_origins")
        wanted = request.headers.get(hdrs.ACCESS_CONTROL_REQUEST_HEADERS, "")
        if not (method + wanted).isascii():
            raise Forbidden("A method or header has a name that is not ASCII")
        headers = {
            hdrs.ACCESS_CONTROL_ALLOW_METHODS: method,
            hdrs.ACCESS_CONTROL_ALLOW_HEADERS: wanted,
            hdrs.ACCESS_CONTROL_MAX_AGE: str(_PREFLIGHT_SECONDS),
        }
        return web.Response(status=204, headers=headers)

    def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        if not self._allowed:
            return
        response.headers.add(hdrs.VARY, hdrs.ORIGIN)
        if (origin := request.headers.get(hdrs.ORIGIN, "")) in self._allowed:
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = origin
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_CREDENTIALS] = "true"
            response.headers[hdrs.ACCESS_CONTROL_EXPOSE_HEADERS] = "Content-Disposition, Retry-After"


def _is_same_origin(request: web.Request) -> bool:
    scheme, _, host = request.headers[hdrs.ORIGIN].lower().partition("://")
    return host == request.host.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))


def _is_our_host(request: web.Request) -> bool:
    """Anyone can point a name at us, but not an address, nor a name that we have a certificate for."""
    host = re.sub(r":\d+$", "", request.host.lower())
    return request.secure or host == "localhost" or parse_address(host) is not None


ORIGINS = web.AppKey("origins", Origins)
