import signal

import pytest
from hypothesis import settings

pytest_plugins = ["gateway.testing"]
pytest.register_assert_rewrite("tests.support")

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """A folder with the sdist, and the wheel that was built from it."""
    from tests.support.building import build  # after `register_assert_rewrite`
    from tests.support.programs import require

    require("npm")
    folder = tmp_path_factory.mktemp("dist")
    result = build(folder, npm_config_prefer_offline="true")
    assert result.returncode == 0, result.stdout + result.stderr
    return folder
