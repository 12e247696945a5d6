import pytest

from tests.agents.examples import Counter


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway(Counter)


@pytest.fixture
async def counter(gateway):
    return await gateway.agent("counter", "room")
