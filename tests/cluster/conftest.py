import pytest

from tests.cluster.rig import Cluster
from tests.support.programs import require


@pytest.fixture
def three_servers(tmp_path):
    with Cluster(require("nats-server"), tmp_path, servers=3) as cluster:
        yield cluster


@pytest.fixture
def one_server(tmp_path):
    with Cluster(require("nats-server"), tmp_path, servers=1) as cluster:
        yield cluster
