import signal

import pytest
from hypothesis import settings

pytest_plugins = ["gateway.testing"]
pytest.register_assert_rewrite("tests.support")

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
