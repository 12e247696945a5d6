"""toolbox.py as a real process on loopback."""

import json
import subprocess
import sys
from pathlib import Path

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
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self.process.stdout as output:
            self.port = int(output.readline())

    def kill(self):
        self.process.kill()
        self.process.wait()
