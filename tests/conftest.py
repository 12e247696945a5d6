import os
import signal
import sys

import pytest
from filelock import FileLock
from hypothesis import settings

pytest_plugins = ["gateway.testing"]
pytest.register_assert_rewrite("tests.support")

from gateway.testing import GatewayProcess  # noqa: E402
from tests.support.building import build  # noqa: E402
from tests.support.processes import ForkedGateway, stop_fork_servers  # noqa: E402
from tests.support.programs import require  # noqa: E402

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Without cached bytecode, each of the many processes under test would compile the whole gateway.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """More workers than cores, because many tests spend their time waiting for a lease or a timeout."""
    return min(3 * os.cpu_count(), 16)


def pytest_sessionfinish():
    stop_fork_servers()


@pytest.fixture
def _process_class(request):
    return GatewayProcess if request.node.get_closest_marker("unforked") else ForkedGateway


@pytest.fixture(scope="session")
def dist(tmp_path_factory, worker_id):
    """A folder with the sdist, and the wheel that was built from it. One worker builds them for all."""
    require("npm")
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent
    folder = shared / "dist"
    with FileLock(shared / "dist.lock"):
        if not any(folder.glob("*.whl")):
            result = build(folder, npm_config_prefer_offline="true")
            assert result.returncode == 0, result.stdout + result.stderr
    return folder
