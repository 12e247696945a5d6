"""The pytest fixtures."""

import itertools
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import pytest
import pytest_asyncio
from aiohttp.test_utils import TestClient, TestServer

from gateway.agents import Agent
from gateway.limits import Limits
from gateway.server import make_app, open_gateway
from gateway.settings import Settings
from gateway.testing.clock import FakeTime, use_fake_time
from gateway.testing.in_process import InProcessGateway, StartGateway
from gateway.testing.process import GatewayProcess, Serve


@pytest.fixture
def clock(monkeypatch: pytest.MonkeyPatch) -> FakeTime:
    """Stops time for the agents of an in-process gateway, until the test lets it pass."""
    return use_fake_time(monkeypatch)


@pytest.fixture
def _clock_if_wanted(request: pytest.FixtureRequest) -> FakeTime | None:
    """Time must be stopped before a gateway starts, in whichever order a test names its fixtures."""
    return request.getfixturevalue("clock") if "clock" in request.fixturenames else None


@pytest_asyncio.fixture
async def start_gateway(tmp_path: Path, _clock_if_wanted: FakeTime | None) -> AsyncIterator[StartGateway]:
    """Starts a gateway in this process. Calling it again restarts it, on the same data."""
    async with AsyncExitStack() as running:

        async def start(
            *agents: type[Agent], limits: Mapping[str, Any] | None = None, **options: Any
        ) -> InProcessGateway:
            await running.aclose()
            chosen = Settings(data=tmp_path / "data", limits=Limits(**limits or {}), **options)
            core = await running.enter_async_context(open_gateway(chosen, agents))
            started = InProcessGateway(core, TestClient(TestServer(make_app(core))), _clock_if_wanted)
            running.push_async_callback(started.close)
            await started.http.start_server()
            return started

        yield start


@pytest_asyncio.fixture
async def gateway(start_gateway: StartGateway) -> InProcessGateway:
    """A gateway in this process that serves only SensorHub."""
    return await start_gateway()


@pytest.fixture
def _process_class() -> type[GatewayProcess]:
    return GatewayProcess


@pytest.fixture
def serve(tmp_path: Path, _process_class: type[GatewayProcess]) -> Iterator[Serve]:
    """Starts `gateway serve` with these arguments, as a process with a data folder of its own."""
    started: list[GatewayProcess] = []
    numbers = itertools.count()

    def start(*arguments: object, **options: Any) -> GatewayProcess:
        started.append(_process_class(tmp_path / f"gateway-{next(numbers)}", *arguments, **options))
        return started[-1].start()

    yield start
    for server in started:
        if server.process:
            server.kill()
