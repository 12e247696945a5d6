from functools import partial

import pytest

from gateway.agents import instance
from gateway.testing.clock import FakeClock, FakeTime


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    fake_time = FakeTime()
    monkeypatch.setattr(instance, "InstanceClock", partial(FakeClock, fake_time))
    return fake_time


@pytest.fixture(params=[3, 4, 5], ids=["3.1", "3.1.1", "5"])
def version(request):
    return request.param
