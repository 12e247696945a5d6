"""toolbox.py as a real process on loopback."""

import json
import os
import sys
from pathlib import Path

from tests.support.processes import Fork

KEY = "k3y-of-the-toolbox"
TOOLS = ["add", "note", "fail", "talk", "grow"]


class Toolbox:
    """Keeps its port across `start` calls."""

    def __init__(self, folder):
        self.port = 0
        self._calls = folder / "calls"
        self._calls.touch()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def notes(self):
        """What the tool `note` has been given."""
        return [json.loads(line) for line in self._calls.read_text().splitlines()]

    def url(self, kind="modern"):
        return f"http://127.0.0.1:{self.port}/{kind}/mcp"

    def start(self):
        command = [sys.executable, Path(__file__).with_name("toolbox.py"), str(self.port), self._calls]
        reading, writing = os.pipe()
        with os.fdopen(writing, "w") as stdout:
            self.process = Fork(command, ["mcp.server.mcpserver", "uvicorn"], stdout=stdout)
        with os.fdopen(reading) as output:
            self.port = int(output.readline())

    def kill(self):
        self.process.kill()
        self.process.wait()
