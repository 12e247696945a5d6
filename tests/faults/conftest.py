import aiohttp
import pytest

from tests.faults.faked import FakedDate


@pytest.fixture
def date(tmp_path):
    return FakedDate(tmp_path)


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session
