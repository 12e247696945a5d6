"""Damage in the write-ahead log is told from the torn end that a power cut leaves."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from gateway.storage.log_frames import committed_frames, is_damaged
from tests.faults.steps import connect, values
from tests.faults.test_damage import PAGE, overwrite, set_aside, with_log

FRAME = 24 + PAGE


async def crash_after_40_readings(server, token):
    device = await connect(server, token)
    for number in range(40):
        assert await device.publish("shed/level", str(number), qos=1)
    server.kill()
    return server.file().with_suffix(".db-wal")


def commits_in(log):
    commits = [[]]
    for frame in committed_frames(log):
        commits[-1].append(frame)
        if frame.file_pages:
            commits.append([])
    return commits[:-1]


@pytest.mark.parametrize("place", ["page", "frame's header", "log's header"])
async def test_commits_after_a_bad_frame_are_kept_and_the_admin_is_told(serve, place):
    server = serve()
    token = server.token()
    log = await crash_after_40_readings(server, token)
    commits = commits_in(log)
    rewritten = {frame.page for commit in commits[-10:] for frame in commit}
    offset = next(frame.offset for frame in commits[-30] if frame.page in rewritten)
    start, length = {"page": (offset + 99, 512), "frame's header": (offset - 24, 16)}.get(place, (0, 8))
    overwrite(log, start, length)
    before = with_log(server.file())

    server.start().call(token, "listSensors")
    assert values(server) == list(range(40))
    assert [with_log(path) for path in set_aside(server, "default")] == [before]
    (damage,) = server.http("/damage", token)[1]["damage"]
    assert damage["lost"] == ([] if place == "page" else ["the last changes before the gateway stopped"])


async def test_a_page_whose_last_version_is_bad_loses_only_that_change(serve):
    server = serve()
    token = server.token()
    for name in ("first", "second"):
        server.call(token, "setAlertRule", name=name, sensor="barn", condition="above", threshold=0)
    ((page,),) = server.rows("SELECT rootpage FROM sqlite_master WHERE name = 'alert_rules'")
    log = await crash_after_40_readings(server, token)
    overwrite(log, max(frame.offset for frame in committed_frames(log) if frame.page == page), 512)

    assert [rule["name"] for rule in server.start().call(token, "listAlertRules")] == ["first"]
    assert values(server) == list(range(40))
    assert server.http("/damage", token)[1]["damage"][0]["lost"] == ["alert rules"]


async def test_a_torn_last_commit_is_no_damage(serve):
    server = serve()
    token = server.token()
    log = await crash_after_40_readings(server, token)
    overwrite(log, commits_in(log)[-1][0].offset, 512)
    server.start().call(token, "listSensors")
    assert values(server)[:39] == list(range(39))
    assert server.http("/damage", token)[1]["damage"] == set_aside(server, "default") == []


def test_no_power_cut_rollback_or_restart_of_the_log_looks_like_damage(tmp_path):
    chance, log, torn = random.Random(1), tmp_path / "a.db-wal", tmp_path / "torn"
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as file:
        file.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA cache_size = 2;
            PRAGMA wal_autocheckpoint = 40; CREATE TABLE t (x)"""
        )
        for _ in range(150):
            old = log.read_bytes()
            file.execute("BEGIN")
            for _ in range(chance.randrange(1, 12)):
                file.execute("INSERT INTO t VALUES (?)", [chance.randbytes(chance.randrange(6000))])
            file.execute(chance.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
            new = log.read_bytes()
            old = new[:32] + old[32:].ljust(len(new), b"\0")  # the header is synced before any frame
            sectors = (
                chance.choices([old, new], [1, 20])[0][at : at + 512] for at in range(0, len(new), 512)
            )
            torn.write_bytes(b"".join(sectors))
            os.truncate(torn, len(new) - chance.choice([0, 0, chance.randrange(FRAME)]))
            assert not is_damaged(log) and not is_damaged(torn)
