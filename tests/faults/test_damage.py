"""A damaged file is left as it is, is reported, and stops nothing else."""

import os
import shutil
from pathlib import Path

import pytest

from gateway.testing import run_gateway, wait_until
from gateway.testing.files import DataFiles
from gateway.times import now_ms
from tests.faults.crowd import is_asleep
from tests.faults.steps import SLEEPY, call, connect, problems, values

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
        status, body = call(server, token, "reportReading", "hay", 1, hub=hub)
        assert status == 503 and f"{hub}.db is damaged" in body["error"], (hub, body)
    assert problems(server) == "a hub's file is damaged, and the hub has stopped: see the log"
    assert damage_reports(server) == {f"{hub}.db" for hub in damage}
    server.call(token, "reportReading", "hay", 1, hub="sound")
    assert values(server, "sound") == [1]
    assert server.stop() == 0 and "Traceback" not in server.log
    assert [hub for hub in damage if with_log(server.file(hub)) != before[hub]] == []


async def read(server, token):
    status, body = call(server, token, "query", "SELECT sum(value) FROM readings", hub="barn")
    assert status == 503 and "barn.db is damaged" in body["error"], body


async def write(server, token):
    client = await connect(server, server.token(hub="barn"))
    assert await client.publish("door/set", "OPEN", retain=True) is None


@pytest.mark.parametrize(("table", "use"), [("recent_points", read), ("mqtt_retained", write)])
async def test_bad_pages_found_later_stop_the_hub_until_its_file_is_replaced(serve, tmp_path, table, use):
    server = serve()
    token, path = server.token(), server.file("barn")
    fill(server, token, "barn")
    ((page,),) = server.rows("SELECT rootpage FROM sqlite_master WHERE name = ?", table, hub="barn")
    server.stop()
    server.start().call(token, "listSensors", hub="barn")
    sound = shutil.copy(path, tmp_path / "sound.db")
    overwrite(path, (page - 1) * PAGE)
    damaged = path.read_bytes()

    await use(server, token)
    assert "damaged" in problems(server) and damage_reports(server) == {"barn.db"}
    server.call(token, "reportReading", "hay", 1)
    server.stop()
    assert call(server.start(), token, "reportReading", "hay", 1, hub="barn")[0] == 503
    assert path.read_bytes() == damaged

    for file in path.parent.glob("barn.db*"):  # as docs/backups.md says
        file.rename(tmp_path / file.name)
    shutil.move(sound, path)
    server.call(token, "reportReading", "hay", 1, hub="barn")
    assert len(values(server, "barn")) == 2001 and not problems(server)


def test_damage_during_sleep_is_found_on_waking(serve):
    server = serve(env=SLEEPY)
    token = server.token()
    fill(server, token, "barn")
    wait_until(lambda: is_asleep(server, "barn"))
    os.truncate(server.file("barn"), 0)
    status, body = call(server, token, "reportReading", "hay", 1, hub="barn")
    assert status == 503 and "barn.db is damaged" in body["error"]
    assert damage_reports(server) == {"barn.db"} and server.file("barn").read_bytes() == b""


@pytest.mark.parametrize(
    "spoil",
    [lambda p: overwrite(p, 0), lambda p: overwrite(p, 2 * PAGE), lambda p: os.truncate(p, 0)],
    ids=["header", "page", "emptied"],
)
def test_damaged_tokens_keep_the_gateway_from_starting_and_say_why(tmp_path, spoil):
    DataFiles(tmp_path).token()
    spoil(path := tmp_path / "access.db")
    damaged = path.read_bytes()
    refused = run_gateway("serve", "--data", tmp_path, "--port", 0, "--mqtt-port", 0)
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "access.db is damaged" in refused.stderr and "docs/backups.md" in refused.stderr
    assert path.read_bytes() == damaged


def test_status_names_a_damaged_hub(serve):
    server = serve()
    fill(server, server.token(), "barn")
    server.stop()
    overwrite(server.file("barn"), 0, 100)
    server.start()
    wait_until(lambda: problems(server))
    status = run_gateway("status", "--data", server.data)
    (row,) = [line for line in status.stdout.splitlines() if line.startswith("barn ")]
    assert status.returncode == 1 and "damaged" in row and "quieter" not in status.stdout
