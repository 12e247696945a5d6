"""A disk that is full, or fails. tests/server/test_durability.py has a limit on file size."""

import asyncio
import os
import shutil
import subprocess
from contextlib import closing, suppress

import psutil
import pytest

from gateway.hub.history.tables.schema import SCHEMA
from gateway.limits import MIB
from gateway.storage import Migrations, open_file
from gateway.testing import eventually, packets, wait_until
from gateway.testing.process import GATEWAY
from tests.faults.crowd import is_asleep
from tests.faults.steps import SLEEPY, call, connect, problems, values
from tests.support.processes import ForkedGateway, run_gateway
from tests.support.programs import require

COUNT = "SELECT count(*) AS n FROM readings"


@pytest.fixture
def server(tmp_path):
    """Not started yet. Its data is on a disk of 16 MiB."""
    server = ForkedGateway(tmp_path)
    server.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", server.data]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk is not allowed here")
    yield server
    if server.process:
        server.kill()
    subprocess.run(["umount", "--lazy", server.data], check=True)


def fill_disk(server):
    """Gives the function that makes room again."""
    filler = server.data / "filler"
    with filler.open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    assert os.statvfs(filler).f_bavail == 0
    return filler.unlink


async def check_only_reads_work(server, token, client, cause, stored=1):
    """Leaves the reading 2 waiting for its acknowledgement."""
    await client.send_publish("a/b", "2", qos=1)
    assert cause in await eventually(lambda: problems(server))
    assert await client.until_pong() == []
    assert server.metric(token, "gateway_failed_commits_total") >= 1
    status, body = call(server, token, "reportReading", "a", 3)
    assert status == 503 and cause in body["error"]
    assert server.call(token, "query", COUNT) == [{"n": stored}]
    assert server.call(token, "listSensors")


async def check_writes_resume(server, token, client):
    await client.expect(packets.PUBACK)
    server.call(token, "reportReading", "a", 4)
    assert sorted(values(server)) == [1, 2, 4] and not problems(server)
    assert "Traceback" not in server.log


@pytest.mark.parametrize("state", ["awake", "asleep", "stopped", "killed"])
async def test_on_a_full_disk_reads_go_on_and_writes_wait(server, state):
    server.env = SLEEPY if state == "asleep" else {}
    token = server.start().token()
    client = await connect(server, token)
    await client.publish("a/b", "1")
    if state == "asleep":
        await eventually(lambda: is_asleep(server))
    elif state != "awake":
        server.stop() if state == "stopped" else server.kill()
    make_room = fill_disk(server)
    if state in ("stopped", "killed"):
        client = await connect(server.start(), token)
        fill_disk(server)  # starting takes a little more from the reserve than it needs
    assert server.call(token, "query", COUNT) == [{"n": 1}]

    await check_only_reads_work(server, token, client, "disk is full")
    assert await connect(server, token)
    make_room()
    await check_writes_resume(server, token, client)


def test_what_cannot_be_made_on_a_full_disk_says_why_and_leaves_nothing(server, tmp_path):
    token = server.start().token()
    make_room = fill_disk(server)
    status, body = call(server, token, "reportReading", "a", 1, hub="new")
    assert status == 503 and "disk is full" in body["error"]
    refused = run_gateway("backup", server.data / "backup.zip", "--data", server.data)
    assert refused.returncode == 1 and "cannot write" in refused.stderr and "Traceback" not in refused.stderr
    assert not list(server.data.rglob("*.partial")) and not (server.data / "backup.zip").exists()
    assert run_gateway("backup", tmp_path / "elsewhere.zip", "--data", server.data).returncode == 0

    make_room()
    server.call(token, "reportReading", "a", 1, hub="new")
    wait_until(lambda: not problems(server))


@pytest.mark.parametrize("has_reserve", [True, False])
def test_damage_on_a_full_disk_is_salvaged_with_the_reserve_or_once_there_is_room(server, has_reserve):
    token = server.start().token()
    server.call(token, "reportReading", "a", 1)
    server.stop()
    with server.file().open("r+b") as file:
        file.write(b"garbage" * 10)
    damaged = server.file().read_bytes()
    if not has_reserve:
        os.truncate(server.data / "gateway.reserve", 200_000)
    make_room = fill_disk(server)
    server.start()
    if not has_reserve:
        assert "cannot salvage" in problems(server) and server.file().read_bytes() == damaged
        make_room()
    wait_until(lambda: call(server, token, "query", COUNT) == (200, {"result": [{"n": 1}]}), 30)
    assert [file.read_bytes() for file in server.data.glob("agents/*/*/default.db")] == [damaged]
    assert "Traceback" not in server.log


def test_an_owner_gets_in_and_shuts_others_out_on_a_full_disk(server):
    owner, lost = server.token(), server.token(name="lost")
    server.start().stop()  # which sets the reserve aside
    fill_disk(server)
    server.start()
    assert "has run for" in run_gateway("status", "--data", server.data).stdout
    fill_disk(server)
    assert server.http("/session", body={"token": owner})[0] == 200
    assert run_gateway("token", "revoke", "lost", "--data", server.data).returncode == 0
    assert server.http("/session", lost)[0] == 401
    fill_disk(server)
    assert server.http("/session", server.token())[0] == 200


@pytest.mark.parametrize("fails", ["before the signal", "at the last commit"])
async def test_a_gateway_on_a_full_disk_still_stops_and_says_so(server, fails):
    client = await connect(server.start(), server.token(), version=5)
    await client.publish("a/b", "1")
    fill_disk(server)
    if fails == "before the signal":
        await client.send_publish("a/set", bytes(100_000), qos=1, retain=True)
        await eventually(lambda: problems(server))
    else:
        await client.send_publish("a/set", bytes(100_000), retain=True)  # whose commit lingers
        await client.until_pong()
    assert server.stop() == 0
    assert (await client.expect(packets.DISCONNECT)).reason == 0x8B  # with no acknowledgement before it
    assert server.events("unacknowledged_changes_lost") and not server.events("stop_forced")


@pytest.mark.parametrize("calls", ["pwrite64", "fsync,fdatasync"])
async def test_after_an_io_error_nothing_is_acknowledged_until_it_passes(serve, tmp_path, calls):
    """Only calls on a file named `failing` fail, so renaming the hub's log turns the fault on and off."""
    failing = tmp_path / "failing"
    strace = [require("strace"), "-f", "--seccomp-bpf", "-o", os.devnull, "-P", str(failing)]
    server = serve(command=[*strace, "-e", f"trace={calls}", "-e", f"inject={calls}:error=EIO", *GATEWAY])
    (traced,) = psutil.Process(server.process.pid).children()
    try:
        token, log = server.token(), server.file().with_suffix(".db-wal")
        client = await connect(server, token)
        await client.publish("a/b", "1")
        log.rename(failing)
        log.hardlink_to(failing)  # for readers, who open it by name
        await check_only_reads_work(server, token, client, "disk I/O error")
        failing.rename(tmp_path / "mended")
        await check_writes_resume(server, token, client)
    finally:
        traced.kill()
        await asyncio.to_thread(server.process.wait)


def test_a_hub_of_format_1_is_upgraded_on_a_disk_with_no_room_for_a_copy(server):
    token, count = server.token(), 400_000
    with closing(open_file(server.file(), Migrations("history", SCHEMA.steps[:1]))) as file:
        file.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA user_version = 1;
            INSERT INTO series (sensor_id, metric) VALUES ('old', 'value');
            WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
            INSERT INTO points SELECT 1, 1700000000000 + i * 10000, 0, i, 0, NULL, 0 FROM n"""
        )
    size = server.file().stat().st_size
    (server.data / "filler").write_bytes(bytes(shutil.disk_usage(server.data).free - 2 * MIB))
    assert size > 7 * MIB

    server.start()
    sent = 0
    while sent < 10 or server.file().stat().st_size > size / 4:
        server.call(token, "reportReading", "new", sent := sent + 1)
    totals = "SELECT count(*), sum(value) FROM readings GROUP BY sensor_id ORDER BY sensor_id"
    assert server.rows(totals) == [(n, n * (n + 1) // 2) for n in (sent, count)]
    assert server.events("upgrading_history") and not server.events("disk_failing")
