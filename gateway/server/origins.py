"""Which pages may use a browser's sign-in, and the CORS answers that let other sites' pages in."""

from collections.abc import Iterable

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from gateway.errors import Forbidden
from gateway.settings.network import parse_origin

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_PREFLIGHT_SECONDS = 600


class Origins:
    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = {parse_origin(origin) for origin in allowed}

    def check(self, request: web.Request) -> None:
        origin = request.headers.get(hdrs.ORIGIN)
        if origin is None or origin in self._allowed:
            return
        scheme, _, host = origin.lower().partition("://")
        if host != request.host.lower().removesuffix(_DEFAULT_PORTS.get(scheme, "")):
            raise Forbidden(
                "A page from another origin may not use this browser's sign-in: see allowed_origins"
            )

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """A browser asks before it sends a token, so the question itself has none."""
        method = request.headers.get(hdrs.ACCESS_CONTROL_REQUEST_METHOD)
        if request.method != hdrs.METH_OPTIONS or method is None:
            return await handler(request)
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

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        if self._allowed:
            response.headers.add(hdrs.VARY, hdrs.ORIGIN)
        if (origin := request.headers.get(hdrs.ORIGIN, "")) in self._allowed:
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = origin
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_CREDENTIALS] = "true"
            response.headers[hdrs.ACCESS_CONTROL_EXPOSE_HEADERS] = "Content-Disposition, Retry-After"


ORIGINS = web.AppKey("origins", Origins)
