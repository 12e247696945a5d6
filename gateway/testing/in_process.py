"""A gateway on the test's own event loop, reached over real sockets."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from aiohttp.test_utils import TestClient

from gateway.access import Address
from gateway.agents.runtime.instance import Instance
from gateway.client import Client
from gateway.server.core import Gateway
from gateway.testing.clients import MqttClient, WebClient
from gateway.testing.clock import FakeTime, live_through
from gateway.testing.files import DataFiles
from gateway.testing.waiting import PATIENCE

HUB = "/agents/sensor-hub/default"


class InProcessGateway(DataFiles):
    def __init__(self, core: Gateway, http: TestClient[Any, Any], clock: FakeTime | None = None) -> None:
        super().__init__(core.settings.data)
        self.core = core
        self.http = http
        self.admin = self.token("admin")
        self._clock = clock
        self._clients = AsyncExitStack()

    @property
    def url(self) -> str:
        return f"http://{self.http.host}:{self.http.port}"

    async def close(self) -> None:
        await self._clients.aclose()
        await self.http.close()

    async def pass_time(
        self, seconds: float = 0, *, minutes: float = 0, hours: float = 0, days: float = 0
    ) -> None:
        """Run every task that falls due on the way, each at its own time. Its effects are then on disk."""
        assert self._clock, "the gateway is on real time: ask for the fixture `clock`"
        span = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        assert span >= timedelta(0), "time cannot go back"
        await live_through(self.core.registry, self._clock, span.total_seconds())

    async def hibernate(self) -> None:
        """Put every instance to sleep, as soon as it is idle."""
        for instance in list(self.core.registry.instances):
            await _put_to_sleep(instance)

    async def client(self, path: str = HUB, token: str | None = None) -> Client:
        """A connected `Client`, which is closed with the gateway."""
        client = Client(self.url + path, token or self.admin, timeout=PATIENCE)
        return await self._clients.enter_async_context(client)

    async def agent(self, agent: str = "sensor-hub", name: str = "default") -> Any:
        return (await self.core.registry.get(Address(agent, name))).agent

    async def web(self, path: str = HUB, token: str | None = None, **query: object) -> WebClient:
        url = f"{path}?{urlencode({'token': token or self.admin, **query})}"
        return WebClient(await self.http.ws_connect(url, max_msg_size=0))

    async def mqtt(
        self,
        path: str = "/mqtt",
        token: str | None = None,
        *,
        version: int = 4,
        client_id: str = "",
        **options: Any,
    ) -> MqttClient:
        client = await self.mqtt_socket(path, version)
        return await client.connect(client_id, **{"password": token or self.admin, **options})

    async def mqtt_socket(self, path: str = "/mqtt", version: int = 4) -> MqttClient:
        return MqttClient(await self.http.ws_connect(path, protocols=["mqtt"], max_msg_size=0), version)

    async def post(
        self, method: str, arguments: object = (), token: str | None = None, path: str = HUB
    ) -> tuple[int, Any]:
        """The status and JSON of a call over HTTP."""
        headers = {"Authorization": f"Bearer {token or self.admin}"}
        response = await self.http.post(f"{path}/rpc/{method}", json=arguments, headers=headers)
        return response.status, await response.json()

    async def call(self, method: str, *arguments: object, token: str | None = None, **named: object) -> Any:
        status, body = await self.post(method, named or arguments, token)
        assert status == 200, body
        return body["result"]


async def _put_to_sleep(instance: Instance) -> None:
    hibernation = instance.hibernation
    async with asyncio.timeout(PATIENCE):
        while (hibernation.is_awake or hibernation.is_in_transition) and not instance.ending:
            await (hibernation.sleep() if hibernation.can_sleep else asyncio.sleep(0.005))


StartGateway = Callable[..., Awaitable[InProcessGateway]]  # the fixture `start_gateway`
