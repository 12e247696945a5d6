"""How the gateway is doing, for people and programs that watch over it."""

import asyncio
import heapq
import shutil
from collections.abc import AsyncIterator
from importlib import import_module

import psutil
from aiohttp import hdrs, web

from gateway.agents.about import uptime_seconds, version
from gateway.errors import Forbidden
from gateway.server.census import Census, InstanceFigures
from gateway.server.core import GATEWAY, Gateway
from gateway.server.credentials import log_in
from gateway.server.http_endpoint import json_response
from gateway.server.loop_lag import LoopLag

LISTED_HUBS = 20

_CENSUS = web.AppKey("census", Census)
_LAG = web.AppKey("lag", LoopLag)


def add_monitoring(app: web.Application) -> None:
    app[_CENSUS], app[_LAG] = Census(app[GATEWAY].registry), LoopLag()
    app.cleanup_ctx.append(_measuring_lag)
    app.add_routes([web.get("/healthz", _health), web.get("/metrics", _metrics), web.get("/status", _status)])


async def _measuring_lag(app: web.Application) -> AsyncIterator[None]:
    measuring = asyncio.create_task(app[_LAG].measure())
    yield
    measuring.cancel()


async def _health(request: web.Request) -> web.Response:
    if problems := request.app[GATEWAY].registry.problems:
        return json_response({"status": "failing", "problems": problems}, status=503)
    return json_response({"status": "ok"})


async def _metrics(request: web.Request) -> web.Response:
    gateway = _admit(request)
    await asyncio.to_thread(import_module, "gateway.server.metrics")
    from gateway.server.metrics import Scrape

    count, room = await request.app[_CENSUS].take(), await _disk_free_bytes(gateway)
    refusals = gateway.logins.refused, gateway.admission.refused
    scrape = Scrape(count, request.app[_LAG], not gateway.registry.problems, room, *refusals)
    body, content_type = await asyncio.to_thread(scrape.encode, request.headers.get(hdrs.ACCEPT, ""))
    return web.Response(body=body, headers={hdrs.CONTENT_TYPE: content_type})


async def _status(request: web.Request) -> web.Response:
    """Answers 200 whatever the health, which is in the body."""
    gateway = _admit(request)
    count, problems = await request.app[_CENSUS].take(), gateway.registry.problems
    tally, awake = count.totals.tally, count.sum("awake")
    running = {hub.name for hub in count.instances}
    stopped = [
        InstanceFigures(str(address), False, reason, connections=0, readings=0, uncommitted_bytes=0)
        for address, reason in gateway.registry.failures.items()
        if str(address) not in running
    ]
    return json_response(
        {
            "status": "failing" if problems else "ok",
            "problems": problems,
            "version": version(),
            "uptimeSeconds": uptime_seconds(),
            "memoryBytes": psutil.Process().memory_info().rss,
            "diskFreeBytes": await _disk_free_bytes(gateway),
            "loopLagSeconds": request.app[_LAG].worst_of_last_minute,
            "awake": awake,
            "asleep": len(count.instances) - awake,
            "stopped": len(stopped),
            "connections": count.connections,
            "messagesReceived": tally.publishes_received,
            "messagesSent": tally.publishes_sent,
            "readings": tally.readings,
            "calls": tally.calls,
            "commits": sum(tally.commits),
            "commitSeconds": tally.commit_seconds,
            "uncommittedBytes": count.sum("uncommitted_bytes"),
            "backlogMessages": count.sum("backlog_messages"),
            "drops": {reason.value: number for reason, number in count.totals.drops.items()},
            "hubs": heapq.nlargest(LISTED_HUBS, count.instances + stopped, key=_noteworthiness),
        }
        | ({"nodes": gateway.cluster.nodes()} if gateway.cluster else {})
    )


def _admit(request: web.Request) -> Gateway:
    gateway = request.app[GATEWAY]
    grant = log_in(request, is_polling=True).grant
    if grant.hub or not grant.may_call("read"):
        raise Forbidden("This needs an admin or viewer token that is not confined to a hub")
    return gateway


async def _disk_free_bytes(gateway: Gateway) -> int | None:
    try:
        return (await asyncio.to_thread(shutil.disk_usage, gateway.folder.path)).free
    except OSError:  # the disk has gone, and the other figures are wanted all the more
        return None


def _noteworthiness(hub: InstanceFigures) -> tuple[bool, int, int]:
    return bool(hub.failure), hub.connections, hub.readings
