import json
import re
import sqlite3
from contextlib import closing

from tests.support.processes import run_gateway


def test_a_healthy_gateway_is_described_for_people_and_programs(serve):
    server = serve()
    server.call(server.token(), "reportReading", "shed", 1, hub="garden")

    result = run_gateway("status", "--data", server.data)
    assert (result.returncode, result.stderr) == (0, "")
    assert " is healthy" in result.stdout
    assert re.search(r"^garden +awake +0 +1 +0$", result.stdout, re.MULTILINE)

    result = run_gateway("status", "--json", "--url", server.url, "--token", server.token("viewer"))
    found = json.loads(result.stdout)
    assert (result.returncode, found["status"], found["readings"], found["awake"]) == (0, "ok", 1, 2)

    result = run_gateway("status", "--url", server.url, "--token", server.token("viewer", hub="garden"))
    assert result.returncode == 1
    assert "not confined to a hub" in result.stderr


def test_a_crashed_gateway_and_then_a_failing_one_exit_with_1(serve):
    server = serve()
    server.kill()
    before = {path: path.stat().st_mtime_ns for path in server.data.rglob("*")}
    result = run_gateway("status", "--data", server.data)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"no gateway is serving {server.data}" in result.stderr
    assert {path: path.stat().st_mtime_ns for path in server.data.rglob("*")} == before

    with closing(sqlite3.connect(server.file("broken"))) as foreign:
        foreign.execute("CREATE TABLE theirs (x)")
    server.start()
    server.http("/agents/sensor-hub/broken/rpc/getTime", server.token(), [])
    [problem] = server.http("/healthz")[1]["problems"]
    result = run_gateway("status", "--data", server.data)
    assert result.returncode == 1
    assert " is FAILING" in result.stdout
    assert problem in result.stdout


def test_a_missing_folder_is_not_created(tmp_path):
    result = run_gateway("status", "--data", tmp_path / "none")
    assert (result.returncode, result.stderr) == (1, f"gateway: no gateway is serving {tmp_path / 'none'}\n")
    assert not (tmp_path / "none").exists()
