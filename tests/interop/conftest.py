"""One gateway process serves the whole folder. Each test has topics of its own."""

import itertools
from pathlib import Path

import pytest

from tests.interop.served import ServedGateway
from tests.support.programs import missing, require

HERE = Path(__file__).parent

_numbers = itertools.count()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    server = ServedGateway(tmp_path_factory.mktemp("interop"), "--agents", HERE / "counter_agent.py").start()
    yield server
    assert server.stop() == 0
    assert "Traceback" not in server.log


@pytest.fixture
def root():
    """A topic level, and a client id, that no other test uses."""
    return f"test{next(_numbers)}"


@pytest.fixture(scope="package")
def node():
    """The command that runs a script of this folder."""
    program = require("node")
    if not (HERE / "node_modules").is_dir():
        missing("run `npm ci` in tests/interop")
    return lambda script, *arguments: [program, str(HERE / script), *arguments]
