"""`gateway backup` and `gateway restore`."""

import asyncio
import hashlib
import json
import sqlite3
import subprocess
from contextlib import closing
from zipfile import ZipFile

import pytest

from gateway.errors import BadRequest
from gateway.storage import FORMAT_VERSION, DataFolder, open_file
from gateway.storage.backup import pack, restore_folder
from gateway.testing import eventually
from gateway.testing.files import DataFiles
from gateway.testing.process import GATEWAY, clean_environment
from tests.faults.crowd import is_asleep
from tests.faults.steps import SLEEPY, under_load, values
from tests.support.processes import ForkedGateway, run_gateway
from tests.support.programs import require

SHED = "agents/sensor-hub/shed.db"


@pytest.fixture
def files(tmp_path):
    """A small data folder that nothing is serving."""
    files = DataFiles(tmp_path / "data")
    files.token()
    for hub in ("barn", "shed"):
        open_file(files.file(hub), f"CREATE TABLE notes AS SELECT '{hub}' AS text").close()
    return files


@pytest.fixture
def backup(files, tmp_path):
    pack(DataFolder(files.data).databases(), tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


async def test_a_backup_under_load_holds_all_that_was_acknowledged_before_it(serve, tmp_path):
    server, backup = serve(env=SLEEPY), tmp_path / "backup.zip"
    token = server.token()
    server.call(token, "reportReading", "hay", 7, hub="Old-Barn")
    async with under_load(server) as crowd:
        await eventually(lambda: is_asleep(server, "Old-Barn"))
        before = {hub: set(numbers) for hub, numbers in crowd.acknowledged.items()}
        made = await asyncio.to_thread(run_gateway, "backup", backup, "--data", server.data)
        assert (made.returncode, made.stderr) == (0, "")
        assert crowd.acknowledged["default"] > before["default"]
    assert backup.stat().st_mode & 0o077 == 0

    copy = ForkedGateway(tmp_path / "copy")
    assert run_gateway("restore", backup, "--data", copy.data).returncode == 0
    assert all(path.stat().st_mode & 0o077 == 0 for path in [copy.data, *copy.data.rglob("*")])
    try:
        assert list(copy.start().call(token, "listSensors", hub="Old-Barn"))
        copy.call(token, "reportReading", "hay", 8, hub="Old-Barn")
        assert values(copy, "Old-Barn") == [7, 8]
        assert all(numbers <= set(values(copy, hub)) for hub, numbers in before.items())
    finally:
        copy.kill()


def test_a_backup_after_a_crash_holds_what_was_only_in_the_log(serve, tmp_path):
    server, copy = serve(), DataFiles(tmp_path / "copy")
    server.call(server.token(), "reportReading", "hay", 7)
    server.kill()
    assert run_gateway("backup", tmp_path / "b.zip", "--data", server.data).returncode == 0
    assert run_gateway("restore", tmp_path / "b.zip", "--data", copy.data).returncode == 0
    assert values(copy) == [7]


@pytest.mark.parametrize("start", [0, 4096], ids=["header", "page"])
def test_a_damaged_hub_is_left_out_loudly_and_the_rest_is_kept(files, tmp_path, start):
    with files.file("shed").open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 4096)
    damaged, copy = files.file("shed").read_bytes(), DataFiles(tmp_path / "copy")
    made = run_gateway("backup", tmp_path / "b.zip", "--data", files.data)
    assert made.returncode == 1 and "INCOMPLETE" in made.stderr and "shed.db is damaged" in made.stderr
    assert files.file("shed").read_bytes() == damaged

    restored = run_gateway("restore", tmp_path / "b.zip", "--data", copy.data)
    assert restored.returncode == 0 and SHED in restored.stderr
    assert copy.rows("SELECT * FROM notes", hub="barn") == [("barn",)]


def test_neither_command_overwrites_anything(files, backup, tmp_path):
    before = contents(tmp_path)
    for command in ("backup", "restore"):
        refused = run_gateway(command, backup, "--data", files.data)
        assert refused.returncode == 1 and "overwrites nothing" in refused.stderr
    assert contents(tmp_path) == before


def changed_byte(members, manifest):
    members[SHED] = members[SHED].replace(b"shed", b"shoe")


def bad_page_with_a_right_checksum(members, manifest):
    members[SHED] = members[SHED][:-4096] + b"\xff" * 4096
    manifest["files"][SHED]["sha256"] = hashlib.sha256(members[SHED]).hexdigest()


def name_outside_the_folder(members, manifest):
    members["../shed.db"], manifest["files"]["../shed.db"] = members.pop(SHED), manifest["files"].pop(SHED)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (changed_byte, "does not match its checksum"),
        (bad_page_with_a_right_checksum, "shed.db is damaged"),
        (name_outside_the_folder, "has no place in a data folder"),
        (lambda members, _: members.pop(SHED), "not those that its manifest lists"),
        (lambda _, manifest: manifest.update(format=FORMAT_VERSION + 1), "upgrade it"),
        (None, "is damaged, or is no gateway backup"),
    ],
)
def test_a_bad_backup_is_refused_and_leaves_nothing(backup, tmp_path, spoil, message):
    if spoil:
        with ZipFile(backup) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members["manifest.json"])
        spoil(members, manifest)
        with ZipFile(backup, "w") as archive:
            for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
                archive.writestr(name, data)
    else:
        backup.write_bytes(backup.read_bytes()[:-100])
    with pytest.raises(BadRequest, match=message):
        restore_folder(backup, DataFolder(tmp_path / "copy"))
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["backup.zip", "data"]


def test_a_restore_that_was_killed_is_never_served_and_can_be_run_again(backup, tmp_path):
    copy = DataFiles(tmp_path / "copy")
    renames = "?rename,?renameat,?renameat2"  # the first puts half of the files in place
    killer = [require("strace"), "-e", f"trace={renames}", "-e", f"inject={renames}:signal=KILL:when=2"]
    command = [*killer, *GATEWAY, "restore", backup, "--data", copy.data]
    subprocess.run(command, env=clean_environment(PYTHONDONTWRITEBYTECODE="1"), timeout=60)
    assert copy.file("shed").exists() != (copy.data / "access.db").exists()

    refused = run_gateway("serve", "--data", copy.data, "--port", 0, "--mqtt-port", 0)
    assert refused.returncode == 1 and "run `gateway restore` again" in refused.stderr
    assert run_gateway("restore", backup, "--data", copy.data).returncode == 0
    assert copy.rows("SELECT * FROM notes", hub="shed") == [("shed",)]
    with closing(sqlite3.connect(copy.data / "access.db")) as access:
        assert access.execute("SELECT count(*) FROM tokens").fetchone() == (1,)
