"""Builds the dashboard into the wheel, so that only those who install from source need Node."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Vite's requirement. `engines` in gateway/web/package.json and the Makefile say the same.
NEEDS_NODE = "Installing SensorHub Gateway from source needs Node 20.19+ or 22.12+ to build the dashboard"


class DashboardHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # it serves the checkout's own files, which `make web` builds
        npm = _find_npm()
        # In a copy, to leave a checkout's node_modules and built files as they are.
        self._scratch = tempfile.TemporaryDirectory(prefix="dashboard-")
        sources, built = Path(self._scratch.name, "web"), Path(self._scratch.name, "static")
        shutil.copytree(
            Path(self.root, "gateway/web"), sources, ignore=shutil.ignore_patterns("node_modules")
        )
        for arguments in (["ci", "--omit=dev"], ["run", "build", "--", "--outDir", str(built)]):
            if subprocess.run([npm, *arguments], cwd=sources).returncode:
                raise SystemExit(f"Cannot build the dashboard: `npm {arguments[0]}` failed, as shown above.")
        build_data["force_include"][str(built)] = "gateway/server/static"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._scratch.cleanup()


def _find_npm() -> str:
    if not (node := shutil.which("node")):
        raise _without_node("Node is not installed")
    found = subprocess.run([node, "--version"], capture_output=True, text=True).stdout.strip()
    version = tuple(map(int, re.findall(r"\d+", found)[:2]))
    if not ((20, 19) <= version < (21, 0) or version >= (22, 12)):
        raise _without_node(f"this is Node {found}" if found else f"{node} does not run")
    if not (npm := shutil.which("npm")):
        raise _without_node("its npm is not installed")
    return npm


def _without_node(problem: str) -> SystemExit:
    """Not an ordinary exception, whose traceback would bury the message."""
    advice = "Get it from https://nodejs.org, or install a wheel, which needs no Node."
    return SystemExit(f"{NEEDS_NODE}, but {problem}.\n{advice}")
