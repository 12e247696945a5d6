"""How the gateway is doing, for people and programs that watch over it."""

from aiohttp import web

from gateway.server.core import GATEWAY
from gateway.server.http_endpoint import json_response


def add_monitoring(app: web.Application) -> None:
    app.router.add_get("/healthz", _health)


async def _health(request: web.Request) -> web.Response:
    if problems := request.app[GATEWAY].registry.problems:
        return json_response({"status": "failing", "problems": problems}, status=503)
    return json_response({"status": "ok"})
