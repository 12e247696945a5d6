"""Where an HTTP request carries its token."""

from aiohttp import hdrs, web

from gateway.server.origins import ORIGINS


def cookie_name(request: web.Request) -> str:
    """Browsers share cookies between the ports of a host, and two gateways must not share this one."""
    port = request.host.rpartition(":")[2]
    return f"gateway_token_{port}" if port.isascii() and port.isdigit() else "gateway_token"


def request_token(request: web.Request) -> str | None:
    scheme, _, bearer = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "bearer":
        return bearer.strip()
    if token := request.query.get("token"):
        return token
    if token := request.cookies.get(cookie_name(request)):
        request.app[ORIGINS].check(request)  # the browser adds the cookie for any page that asks
        return token
    return None
