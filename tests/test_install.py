"""Building the distribution, as pip does when it installs from source."""

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.programs import require

ROOT = Path(__file__).parent.parent


def build(folder, *arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, *arguments, ROOT],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


@pytest.mark.timeout(600)  # npm may have to download Vite
def test_a_wheel_built_from_the_sdist_holds_the_dashboard_but_not_its_sources(tmp_path):
    require("npm")
    result = build(tmp_path, npm_config_prefer_offline="true")
    assert result.returncode == 0, result.stdout + result.stderr

    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if "node_modules" in name or "/static/" in name]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        page = wheel.read("gateway/server/static/index.html").decode()
    linked = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert {Path(link).suffix for link in linked} >= {".js", ".css"}
    assert {f"gateway/server/static{link}" for link in linked} <= names
    assert "gateway_devices/__init__.py" in names
    assert not [name for name in names if name.startswith("gateway/web/") or "node_modules" in name]


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        (None, "Node is not installed"),
        ("v18.20.4", "this is Node v18.20.4"),
        ("v20.18.3", "this is Node v20.18.3"),
        ("v22.11.0", "this is Node v22.11.0"),
        ("v24.1.0", "npm is not installed"),
    ],
)
def test_building_without_a_fit_node_says_what_is_needed(tmp_path, node, problem):
    if node:
        (tmp_path / "node").write_text(f"#!/bin/sh\necho {node}\n")
        (tmp_path / "node").chmod(0o755)
    result = build(tmp_path, "--wheel", PATH=str(tmp_path))
    output = result.stdout + result.stderr
    assert result.returncode != 0
    assert "needs Node 20.19+ or 22.12+" in output
    assert problem in output
    assert "Traceback" not in output
