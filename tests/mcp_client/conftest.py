import pytest

from tests.mcp_client.process import Toolbox


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def own_toolbox(tmp_path):
    """For a test that changes or kills it."""
    with Toolbox(tmp_path) as toolbox:
        yield toolbox


@pytest.fixture(scope="session")
def toolbox(tmp_path_factory):
    with Toolbox(tmp_path_factory.mktemp("toolbox")) as toolbox:
        yield toolbox
