"""A damaged file is set aside as it is, its hub goes on with what can be read, and the owner is told."""

import itertools
import os
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from gateway.testing import eventually, packets, wait_until
from gateway.testing.files import DataFiles
from gateway.testing.process import GATEWAY
from gateway.times import now_ms
from tests.faults.crowd import is_asleep
from tests.faults.steps import SLEEPY, call, connect, problems, values
from tests.support.history import wait_for_upgrade
from tests.support.processes import run_gateway

PAGE = 4096


def overwrite(path, start, length=PAGE):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * length)


def fill(server, token, hub):
    readings = [{"sensorId": "hay", "value": n, "ts": now_ms() - 10_000 + n} for n in range(2000)]
    server.call(token, "reportReadings", readings, hub=hub)


def with_log(path):
    """The bytes of a file and of its log. An empty log holds as much as none."""
    return [f.read_bytes() if f.exists() else b"" for f in (path, path.with_suffix(".db-wal"))]


def set_aside(server, hub):
    return [folder / f"{hub}.db" for folder in server.file().parent.glob(f"{hub}.damaged-*")]


def damage_reports(server):
    return {Path(e["file"]).name for e in server.events("hub_damaged") if e["level"] == "error"}


def test_damage_that_is_there_at_the_start(serve):
    after_a_crash = {
        "emptied-beside-its-log": lambda path: os.truncate(path, 0),
        "gone-from-beside-its-log": lambda path: path.unlink(),
    }
    after_a_stop = {
        "default": lambda path: overwrite(path, 0, 100),
        "emptied": lambda path: os.truncate(path, 0),
        "cut-between-pages": lambda path: os.truncate(path, 5 * PAGE),
        "cut-within-a-page": lambda path: os.truncate(path, path.stat().st_size - 100),
        "all-but-the-header": lambda path: overwrite(path, PAGE, path.stat().st_size - PAGE),
    }
    server, damage = serve(), after_a_stop | after_a_crash
    token = server.token()
    for hub in after_a_stop:
        fill(server, token, hub)
    server.stop()
    for hub, spoil in after_a_stop.items():
        spoil(server.file(hub))
    before = {hub: with_log(server.file(hub)) for hub in after_a_stop}
    server.start()
    for hub in after_a_crash:
        fill(server, token, hub)
    server.kill()
    for hub, spoil in after_a_crash.items():
        spoil(server.file(hub))
        before[hub] = with_log(server.file(hub))

    server.start()
    for hub in damage:
        server.call(token, "reportReading", "new", -1, hub=hub)
    assert not problems(server) and server.metric(token, "gateway_damaged_files") == len(damage)
    assert damage_reports(server) == {f"{hub}.db" for hub in damage}
    assert server.stop() == 0 and "Traceback" not in server.log
    assert [hub for hub in damage if with_log(*set_aside(server, hub)) != before[hub]] == []
    for hub in ("default", "emptied-beside-its-log", "gone-from-beside-its-log"):
        assert values(server, hub) == [*range(2000), -1], hub
    assert values(server, "emptied") == values(server, "all-but-the-header") == [-1]


async def read(server, token):
    status, body = call(server, token, "query", "SELECT sum(value) FROM readings", hub="barn")
    assert status == 503 and "barn.db is damaged" in body["error"], body


async def write(server, token):
    client = await connect(server, server.token(hub="barn"))
    assert await client.publish("door/set", "OPEN", retain=True) is None


@pytest.mark.parametrize(("table", "use"), [("journal", read), ("mqtt_retained", write)])
async def test_after_a_bad_page_is_found_in_use_the_lights_go_on_working(serve, table, use):
    server = serve()
    token, path, device = server.token(), server.file("barn"), server.token("device", hub="barn")
    fill(server, token, "barn")
    lamp = await connect(server, device, "lamp", clean=False)
    await lamp.subscribe("lamp/set", qos=1)
    ((page,),) = server.rows("SELECT rootpage FROM sqlite_master WHERE name = ?", table, hub="barn")
    server.stop()
    server.start().call(token, "listSensors", hub="barn")
    overwrite(path, (page - 1) * PAGE)
    damaged = path.read_bytes()

    await use(server, token)
    await eventually(lambda: server.events("hub_salvaged"))
    await (await connect(server, device)).publish("lamp/set", "ON")
    lamp = await connect(server, device, "lamp", clean=False)
    assert (await lamp.expect(packets.PUBLISH)).payload == b"ON"
    assert [file.read_bytes() for file in set_aside(server, "barn")] == [damaged]
    assert server.http("/damage", token)[1]["damage"][0]["incomplete"] == [table]
    assert 1980 < len(set(values(server, "barn")) & set(range(2000))) <= 2000  # from below the bad root


def test_damage_during_sleep_is_found_on_waking(serve):
    server = serve(env=SLEEPY)
    token = server.token()
    fill(server, token, "barn")
    wait_until(lambda: is_asleep(server, "barn"))
    os.truncate(server.file("barn"), 0)
    server.call(token, "reportReading", "hay", 1, hub="barn")
    assert damage_reports(server) == {"barn.db"} and values(server, "barn") == [1]


@pytest.fixture
def damaged(serve):
    """Stopped, with garbage for the header of the hub barn."""
    server = serve()
    fill(server, server.token(), "barn")
    server.stop()
    overwrite(server.file("barn"), 0, 100)
    return server


def test_the_owner_is_told_until_an_admin_acknowledges_it(damaged):
    server, admin = damaged, damaged.token()
    server.start()
    wait_until(lambda: server.events("hub_salvaged"))  # though no client came
    server.stop()
    server.start()
    wait_until(lambda: server.events("damage_unacknowledged"))
    status, health = server.http("/healthz")
    assert status == 200 and "damaged" in health["warnings"][0] and "barn" not in str(health)
    (report,) = server.http("/damage", server.token("viewer"))[1]["damage"]
    assert report["hub"] == "barn" and (server.data / report["id"] / "barn.db").exists()
    shown = run_gateway("status", "--data", server.data)
    assert shown.returncode == 1 and "DAMAGE" in shown.stdout and report["id"] in shown.stdout

    path, body, neighbour = "/damage/acknowledge", {"ids": [report["id"]]}, server.token(hub="shed")
    assert server.http("/damage", neighbour) == (200, {"damage": []})
    assert server.http(path, neighbour, body) == (200, {"acknowledged": 0})
    assert server.http("/damage", server.token("device", hub="barn"))[0] == 403
    assert [server.http(path, token, body)[0] for token in (None, server.token("viewer"))] == [401, 403]
    assert server.http(path, admin, {"ids": "all"})[0] == 400
    assert server.metric(admin, "gateway_damaged_files") == 1

    assert run_gateway("status", "--acknowledge", "--data", server.data).returncode == 0
    server.stop()
    assert server.start().http("/healthz") == (200, {"status": "ok"})
    assert len(set_aside(server, "barn")) == 1


def test_a_command_that_only_reads_salvages_nothing(damaged):
    refused = run_gateway("query", "SELECT 1", "--hub", "barn", "--data", damaged.data)
    assert refused.returncode == 1 and "barn.db is damaged" in refused.stderr
    assert not set_aside(damaged, "barn")


def patched(code):
    """The command of a gateway that runs this first."""
    return [sys.executable, "-c", f"{code}\nimport runpy; runpy.run_module('gateway', run_name='__main__')"]


KILL_AT_STEP = """
import itertools, os, sys
steps = itertools.count(1)
def kill(event, arguments):
    if event in ("os.rename", "sqlite3.connect") and "-salvage" in str(arguments) and next(steps) == {}:
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
"""


def test_a_kill_at_any_step_loses_nothing_and_makes_one_copy(serve, tmp_path):
    server = serve()
    token = server.token()
    fill(server, token, "default")
    server.kill()  # which leaves a log
    os.truncate(server.file(), 0)
    before, start = with_log(server.file()), shutil.copytree(server.data, tmp_path / "start")
    for step in itertools.count(1):
        shutil.rmtree(server.data)
        shutil.copytree(start, server.data)
        server.command = patched(KILL_AT_STEP.format(step))
        with suppress(AssertionError):  # it was killed as it started
            server.start()
            break
        assert server.process.returncode == -9
        server.command = GATEWAY
        assert len(server.start().call(token, "query", "SELECT ts FROM readings")) == 2000
        assert (
            with_log(*set_aside(server, "default")) == before
            and len(server.http("/damage", token)[1]["damage"]) == 1
        )
        server.kill()
    assert step > 6


def test_a_hub_that_is_damaged_again_and_again_does_not_fill_the_disk_with_copies(serve):
    server = serve(env=SLEEPY)
    token, answers = server.token(), []
    server.call(token, "reportReading", "hay", 1, hub="barn")
    for _ in range(4):
        wait_until(lambda: is_asleep(server, "barn"))
        overwrite(server.file("barn"), 0, 100)
        answers.append(call(server, token, "reportReading", "hay", 1, hub="barn")[0])
    assert answers == [200, 200, 200, 503] and len(set_aside(server, "barn")) == 3
    assert "damaged" in problems(server)


@pytest.mark.parametrize(("place", "cause"), [(60, "upgrade it"), (68, "another program's")])
def test_a_newer_or_foreign_file_that_cannot_be_read_is_not_salvaged(serve, place, cause):
    server = serve()
    token = server.token()
    server.stop()
    with server.file().open("r+b") as file:
        file.seek(place)
        file.write((99).to_bytes(4))
    overwrite(server.file(), 100, 1000)
    before = server.file().read_bytes()
    assert call(server.start(), token, "listSensors")[0] == 503
    assert cause in server.events("hub_not_salvaged")[0]["error"]
    assert server.file().read_bytes() == before and not set_aside(server, "default")


SLOW_COPY = """
import os, time
from gateway.storage.salvage import bulk, rebuilding
rebuilding.BULK_SECONDS, bulk._PAGES_PER_STEP, step = 0, 1, bulk.BulkCopy.next_step
def wait_then_step(copy):
    while copy._position >= 3 and not os.path.exists("go-on"):
        time.sleep(0.01)
    return step(copy)
bulk.BulkCopy.next_step = wait_then_step
"""


async def test_a_long_history_is_copied_while_the_hub_serves_and_across_a_crash(serve):
    server = serve()
    token, start = server.token(), now_ms() - 6_000_000
    for first in range(0, 60_000, 10_000):
        readings = [
            {"sensorId": f"s{n // 10_000}", "value": n, "ts": start + n * 100}
            for n in range(first, first + 10_000)
        ]
        server.call(token, "reportReadings", readings)
    rollups = "SELECT width, sum(count), max(max) FROM rollups WHERE sensor_id != 'new' GROUP BY 1"
    server.stop()
    before = server.rows(rollups)
    overwrite(server.file(), 0)
    server.command = patched(SLOW_COPY)

    assert await (await connect(server.start(), token)).publish("new/value", "-1")
    await eventually(lambda: server.rows("SELECT position FROM gateway_salvage") == [(3,)])
    assert server.http("/damage", token)[1]["damage"][0]["isCopying"] and len(values(server)) < 60_000
    incomplete = run_gateway("backup", server.folder / "backup.zip", "--data", server.data)
    assert incomplete.returncode == 1 and "still being copied" in incomplete.stderr
    # These would take a part of the history for all of it: and double the rest, miss its secrets, or skip it.
    old = [{"sensorId": "s3", "metric": "value", "value": 35_000, "ts": start + 3_500_000}]
    server.call(token, "setFormula", "copy", "value", "x", {"x": {"sensorId": "s3"}})
    for method, *arguments in (("importReadings", old), ("deleteSecrets",)):
        status, answer = call(server, token, method, *arguments)
        assert status == 503 and "still being copied" in str(answer), answer
    server.kill()
    server.start()
    (server.folder / "go-on").touch()
    await eventually(lambda: server.events("history_copied"))
    wait_for_upgrade(server)
    await eventually(lambda: not server.call(token, "listFormulas")[0]["recomputing"])
    copied = server.rows("SELECT value FROM readings WHERE sensor_id = 'copy' ORDER BY ts")
    assert copied == [(n,) for n in range(30_000, 40_000)]
    server.call(token, "deleteFormula", "copy", "value")
    assert values(server) == [*range(60_000), -1] and server.rows(rollups) == before
    latest = {s["sensorId"]: s["metrics"]["value"]["value"] for s in server.call(token, "listSensors")}
    assert latest == {"new": -1} | {f"s{n}": n * 10_000 + 9_999 for n in range(6)}


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("page", [1, 3, 5], ids=["schema", "root", "index"])
async def test_damaged_tokens_are_salvaged_and_no_revoked_one_comes_back(serve, page, is_running):
    server = serve()
    path, admin, revoked = server.data / "access.db", server.token(), server.token(name="revoked")
    devices = [server.token("device") for _ in range(60)]  # which fill several pages
    server.call(admin, "revokeToken", "revoked")
    server.stop()
    if is_running:
        server.start()
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # so that the gateway forgets the pages that it has
        overwrite(path, (page - 1) * PAGE)
    damaged = path.read_bytes()
    if not is_running:
        server.start()

    await eventually(lambda: server.http("/damage", admin)[1].get("damage"))
    (report,) = server.http("/damage", admin)[1]["damage"]
    assert report["hub"] is None and (server.data / report["id"] / "access.db").read_bytes() == damaged
    for device in devices:
        assert await (await connect(server, device)).publish("lamp/set", "ON")
    assert call(server, revoked, "listSensors")[0] == 401 and not problems(server)
    assert server.http("/damage", server.token(hub="default")) == (200, {"damage": []})
    assert "file of the tokens" in run_gateway("status", "--acknowledge", "--data", server.data).stdout
    assert server.http("/healthz") == (200, {"status": "ok"}) and "Traceback" not in server.log


@pytest.mark.parametrize(
    "spoil", [lambda p: overwrite(p, 2 * PAGE), lambda p: os.truncate(p, 0)], ids=["page", "emptied"]
)
def test_the_loss_of_every_token_keeps_the_gateway_from_starting_and_says_why(tmp_path, spoil):
    DataFiles(tmp_path).token()
    spoil(path := tmp_path / "access.db")
    damaged = path.read_bytes()
    refused = run_gateway("serve", "--data", tmp_path, "--port", 0, "--mqtt-port", 0)
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "access.db is damaged" in refused.stderr and "docs/guides/backups.md" in refused.stderr
    assert path.read_bytes() == damaged
