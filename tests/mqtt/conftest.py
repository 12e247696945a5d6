import pytest

from tests.mqtt.in_memory import MemoryBroker


@pytest.fixture(autouse=True)
def _stopped_time(clock):
    """No session expires, and no keep-alive runs out, until a test says so."""


@pytest.fixture
def broker(clock):
    return MemoryBroker(clock)


@pytest.fixture(params=[3, 4, 5], ids=["3.1", "3.1.1", "5"])
def version(request):
    return request.param
