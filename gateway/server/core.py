"""What all the endpoints of a running gateway share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from typing import NamedTuple

from aiohttp import web

from gateway.access import DEFAULT_HUB, HUB_AGENT, Grant, Tokens
from gateway.agents import Agent
from gateway.agents.names import kebab_case
from gateway.agents.registry import Registry
from gateway.bridges import Bridge
from gateway.errors import BadRequest, GatewayError, Unauthorized
from gateway.hub import SensorHub
from gateway.logs import Throttle
from gateway.server.links import SignInLinks
from gateway.server.proxies import Proxies
from gateway.server.sockets import BaseSocket
from gateway.settings import Settings
from gateway.storage import DataFolder, StorageError

# A socket is pinged after a whole interval of our silence, so at most 40 s pass: inside a proxy's usual 60.
PING_SECONDS = 20.0
TOKEN_CHECK_SECONDS = 0.5
TOKEN_USE_SECONDS = 60.0


class Listener(NamedTuple):
    scheme: str  # http, https, mqtt or mqtts
    host: str
    port: int


class Gateway:
    def __init__(self, settings: Settings, folder: DataFolder, tokens: Tokens, registry: Registry) -> None:
        self.settings = settings
        self.folder = folder
        self.tokens = tokens
        self.registry = registry
        self.links = SignInLinks(tokens)
        self.proxies = Proxies(settings.trusted_proxies)
        self.throttle = Throttle()
        self.listeners: list[Listener] = []
        self.sockets: set[BaseSocket] = set()
        self._bridges = [Bridge(bridge, registry) for bridge in settings.bridges]
        self._on_revoked: dict[Callable[[], object], str] = {}

    def authenticate(self, token: str | None) -> Grant:
        if not token:
            raise Unauthorized("A token is needed: make one with `gateway token create`")
        if grant := self.tokens.find(token):
            self.tokens.note_use(token)
            return grant
        raise Unauthorized("The token is not valid")

    @contextmanager
    def tracking(self, socket: BaseSocket) -> Iterator[None]:
        self.sockets.add(socket)
        try:
            yield
        finally:
            self.sockets.discard(socket)
            socket.release()

    @contextmanager
    def watching_token(self, token: str | None, on_revoked: Callable[[], object]) -> Iterator[None]:
        if token and not self.tokens.find(token):  # revoked while its hub was opening
            on_revoked()
        elif token:
            self._on_revoked[on_revoked] = token
        try:
            yield
        finally:
            if token and self._on_revoked.pop(on_revoked, None):
                self.tokens.note_use(token)

    async def close(self) -> None:
        """Tell every client, commit, and drop whoever is still there."""
        await asyncio.gather(*(bridge.stop() for bridge in self._bridges))
        await self.registry.close()
        for socket in list(self.sockets):
            socket.abort("The gateway is stopping")

    async def _keep_proxies_open(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            for socket in self.sockets:
                socket.ping_if_idle()

    async def _record_token_use(self) -> None:
        while True:
            await asyncio.sleep(TOKEN_USE_SECONDS)
            for token in set(self._on_revoked.values()):
                self.tokens.note_use(token, is_news=False)
            with suppress(StorageError):  # only a time on a page is at stake
                await asyncio.to_thread(self.tokens.save_uses)

    async def _end_revoked_connections(self) -> None:
        seen = self.tokens.version
        while True:
            await asyncio.sleep(TOKEN_CHECK_SECONDS)
            if seen != (seen := self.tokens.version):
                self.registry.review_access()  # first, so that no will slips out
                revoked = {token for token in set(self._on_revoked.values()) if not self.tokens.find(token)}
                for on_revoked in [end for end, token in self._on_revoked.items() if token in revoked]:
                    on_revoked()


GATEWAY = web.AppKey("gateway", Gateway)


@asynccontextmanager
async def open_gateway(
    settings: Settings, agents: Iterable[type[Agent]] = (), *, dormant: bool = False
) -> AsyncIterator[Gateway]:
    """Take the data folder and open the default hub. Nothing listens yet."""
    folder = DataFolder(settings.data)
    with folder.locked(), closing(Tokens(folder)) as tokens:
        with suppress(OSError):
            folder.local_access_file.unlink()  # left by a crash
        registry = Registry(_by_name(agents), folder, tokens, settings, dormant=dormant)
        gateway = Gateway(settings, folder, tokens, registry)
        chores = [
            asyncio.create_task(gateway._keep_proxies_open()),
            asyncio.create_task(gateway._record_token_use()),
            asyncio.create_task(gateway._end_revoked_connections()),
            asyncio.create_task(registry.shared.roster.put_idle_to_sleep()),
        ]
        try:
            with suppress(GatewayError):  # it is logged and shown in /healthz, and the other hubs still work
                await gateway.registry.get(DEFAULT_HUB)
            for bridge in gateway._bridges:
                await bridge.start()
            if not dormant:
                chores.append(asyncio.create_task(registry.keep_stored_running()))
            yield gateway
        finally:
            for chore in chores:
                chore.cancel()
            await gateway.close()


def _by_name(agents: Iterable[type[Agent]]) -> dict[str, type[Agent]]:
    """A subclass of SensorHub is served in its place."""
    classes: dict[str, type[Agent]] = {}
    for cls in agents:
        name = HUB_AGENT if issubclass(cls, SensorHub) else kebab_case(cls.__name__)
        other = classes.get(name, Agent)
        if issubclass(cls, other):
            classes[name] = cls
        elif not issubclass(other, cls):
            raise BadRequest(f"{cls.__name__} and {other.__name__} would both be served as {name}")
    return {HUB_AGENT: SensorHub, **classes}
