"""Building the distribution, as pip does when it installs from source."""

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.building import build
from tests.support.pages import code_blocks


@pytest.mark.timeout(600)  # npm may have to download Vite
def test_a_wheel_built_from_the_sdist_holds_the_dashboard_but_not_its_sources(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if "node_modules" in name or "/static/" in name]
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        page = wheel.read("gateway/server/static/index.html").decode()
    linked = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert {Path(link).suffix for link in linked} >= {".js", ".css"}
    assert {f"gateway/server/static{link}" for link in linked} <= names
    assert "gateway_devices/__init__.py" in names
    assert not [name for name in names if name.startswith("gateway/web/") or "node_modules" in name]


@pytest.mark.timeout(600)
def test_the_installed_fixtures_work_in_an_empty_folder(dist, tmp_path):
    site, folder = tmp_path / "site", tmp_path / "empty"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", site]
    subprocess.run([*install, *dist.glob("*.whl")], check=True)
    metadata = next(site.glob("*.dist-info/METADATA")).read_text()
    assert re.findall(r"Requires-Dist: ([\w-]+).*extra == .testing.", metadata) == [
        "pytest-asyncio",
        "pytest",
    ]

    folder.mkdir()
    [example] = code_blocks("testing.md", "python")
    (folder / "test_kettle.py").write_text(example)
    (folder / "test_process.py").write_text(
        "import gateway.testing\n"
        "def test_serve(serve):\n"
        f"    assert gateway.testing.__file__.startswith({str(site)!r})\n"
        "    assert serve().http('/healthz')[0] == 200\n"
    )
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "asyncio"],  # the one plugin that the extra brings
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert " 2 passed in " in result.stdout, result.stdout + result.stderr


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
