"""The JavaScript of docs/reference/agents.md, with the real `AgentClient`."""

import json
import subprocess

import pytest

from gateway.testing.waiting import PATIENCE
from tests.interop.conftest import HERE
from tests.support.pages import code_blocks

REPORTING, WATCHING = code_blocks("agents.md", "js")


def run(node, server, example, token):
    setting = f'globalThis.WebSocket ??= (await import("ws")).default; const token = "{token}";'
    script = f"{setting}\n{example.replace(':8080', f':{server.port}')}\nprocess.exit();"
    program = node("")[0]
    command = [program, "--input-type=module", "--eval", script]
    return subprocess.check_output(command, cwd=HERE, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("role", ["device", "admin"])
def test_the_reporting_example(node, server, role):
    before = len(server.stored("greenhouse"))
    run(node, server, REPORTING, server.token(role))
    assert server.stored("greenhouse")[before:] == [("value", 21.5, None)]


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_the_watching_example(node, server, role, root):
    server.call(server.device, "reportReading", root, 4)
    sensors = json.loads(run(node, server, WATCHING, server.token(role)))
    assert sensors[root]["metrics"]["value"]["value"] == 4
