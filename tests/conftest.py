import itertools
import signal
from contextlib import AsyncExitStack

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from gateway.limits import Limits  # noqa: E402
from gateway.server import make_app, open_gateway  # noqa: E402
from gateway.settings import Settings  # noqa: E402
from tests.support.in_process import InProcessGateway  # noqa: E402
from tests.support.process import GatewayProcess  # noqa: E402

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
async def start_gateway(aiohttp_client, tmp_path):
    """Starts a gateway in this process. Calling it again restarts it, on the same data."""
    async with AsyncExitStack() as running:

        async def start(*agents, limits=None, **options):
            await running.aclose()
            chosen = Settings(data=tmp_path / "data", limits=Limits(**limits or {}), **options)
            core = await running.enter_async_context(open_gateway(chosen, agents))
            http = await aiohttp_client(make_app(core))
            running.push_async_callback(http.close)
            return InProcessGateway(core, http)

        yield start


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway()


@pytest.fixture
def serve(tmp_path):
    """Starts `gateway serve` with these arguments, as a process with a data folder of its own."""
    started, numbers = [], itertools.count()

    def start(*arguments, **options):
        started.append(GatewayProcess(tmp_path / f"gateway-{next(numbers)}", *arguments, **options))
        return started[-1].start()

    yield start
    for server in started:
        server.kill()
