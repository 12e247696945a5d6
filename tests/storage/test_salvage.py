"""Whichever page is lost, the hub starts, and shows nothing that was not stored."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from gateway.hub.history.tables.schema import SCHEMA
from gateway.storage import DamagedFile, Migrations, open_file
from gateway.storage.salvage import rebuild, set_aside
from gateway.testing import wait_until
from gateway.times import now_ms
from tests.faults.steps import connect
from tests.mqtt.steps import leave, payloads
from tests.support.history import wait_for_upgrade

PAGE = 4096
VALUES = [
    None,
    0,
    1,
    -1,
    2**63 - 1,
    -(2**63),
    2**40,
    0.1,
    -0.0,
    1e300,
    "",
    "é\0x",
    "long" * 3000,
    b"\xff" * 9000,
]


def salvage(path, schema):
    return set_aside(path, DamagedFile(path, "a test"), lambda *rest: rebuild(path, schema, *rest))


def spoil(path, page, data=b"\xff" * PAGE):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(data)


def rows(path, query):
    with closing(sqlite3.connect(path)) as file:
        return file.execute(query).fetchall()


def test_every_kind_of_table_and_value_comes_back_exactly_and_no_deleted_row(tmp_path):
    path = tmp_path / "test.db"
    with closing(open_file(path, "", "PRAGMA secure_delete = OFF; PRAGMA synchronous = OFF")) as file:
        file.executescript(
            """
            CREATE TABLE aliased (v, n INTEGER PRIMARY KEY AUTOINCREMENT);
            CREATE TABLE "odd "" name" (n, twice AS (n * 2), v);
            CREATE TABLE keyed (v, n, PRIMARY KEY (n DESC)) WITHOUT ROWID;
            CREATE TABLE audit (n);
            CREATE TRIGGER audited AFTER INSERT ON keyed BEGIN INSERT INTO audit VALUES (new.n); END;
            """
        )
        for table in ("aliased", '"odd "" name"', "keyed"):
            file.executemany(f"INSERT INTO {table} (n, v) VALUES (?, ?)", enumerate(VALUES * 30, -50))
            file.execute(f"DELETE FROM {table} WHERE n > 200")
            file.execute(f"ALTER TABLE {table} ADD COLUMN later DEFAULT 7")
        before = sorted(file.iterdump())
    spoil(path, 1, b"\xff" * 100)
    assert salvage(path, "").incomplete == []
    with closing(open_file(path, "")) as file:
        assert sorted(file.iterdump()) == before


def test_migrations_that_were_pending_run_on_the_salvaged_rows(tmp_path):
    path, steps = (
        tmp_path / "test.db",
        ("CREATE TABLE a (n); INSERT INTO a VALUES (1)", "UPDATE a SET n = 2 * n"),
    )
    open_file(path, Migrations("a", steps[:1])).close()
    spoil(path, 1, b"\xff" * 100)
    salvage(path, Migrations("a", steps))
    open_file(path, Migrations("a", steps)).close()
    assert rows(path, "SELECT n FROM a") == [(2,)]


ABSENT = ("a", "b", "c")  # sessions. Those after the first share their queued messages.
READINGS = "SELECT sensor_id, metric, value, ts FROM readings"
COUNTS = "SELECT width, sum(count) FROM rollups GROUP BY 1"


@pytest.fixture
async def sound(serve):
    """A stopped gateway, whose default hub has something in most tables."""
    server = serve()
    token, start = server.token(name="owner"), now_ms() - 100_000_000
    for name in ABSENT:
        client = await connect(server, token, name, clean=False)
        await client.subscribe("lamp/#", qos=1)
        await leave(client)
    await (await connect(server, token)).publish("lamp/set", "ON" * 3000, retain=True)
    server.call(
        token, "setAlertRule", name="hot", sensor="#", metric="value", condition="above", threshold=5000
    )
    for batch in range(2):
        readings = [{"sensorId": f"s{n % 3}", "value": n, "ts": start + n * 30_000} for n in range(900)]
        server.call(token, "reportReadings", [r for r in readings if (r["value"] >= 700) == batch])
        if not batch:  # deleting a sensor moves the readings so far into the rollups
            server.call(token, "reportReading", "gone", 1)
            server.call(token, "deleteSensor", "gone")
            wait_until(lambda: not server.rows("SELECT * FROM deleted_series"))
    server.call(token, "reportReading", "s0", 6000)
    server.stop()
    return server, token


def lose(server, hub, pages, garbage=b"\xff" * PAGE):
    path = shutil.copy(server.file(), server.file(hub))
    for page in pages:
        spoil(path, page, garbage)
    path.with_suffix(".db-damaged").touch()  # so that it is found now, and not when the page is first used


def pages_of(server, *tables):
    query = "SELECT rootpage FROM sqlite_master WHERE tbl_name = ?"
    return [page for table in tables for (page,) in server.rows(query, table)]


async def test_whichever_pages_are_lost_the_hub_serves_and_invents_nothing(sound):
    server, token = sound
    dice, count = random.Random(0), server.file().stat().st_size // PAGE
    stored = set(server.rows(READINGS))
    losses = [[page] for page in range(1, count + 1)]
    losses += [dice.sample(range(1, count + 1), 8) for _ in range(20)]
    for number, pages in enumerate(losses):
        lose(server, f"h{number}", pages, dice.choice([bytes(PAGE), dice.randbytes(PAGE)]))
    server.start()
    whole = 0
    for number, pages in enumerate(losses):
        hub = f"h{number}"
        kept = set(map(tuple, map(dict.values, server.call(token, "query", READINGS, hub=hub))))
        assert kept <= stored, pages
        whole += kept == stored
        wait_for_upgrade(server, hub)
        assert all(count >= len(kept) for _, count in server.rows(COUNTS, hub=hub)), pages
        for sensor in ("a", "b", "c", "d"):
            server.call(token, "reportReading", sensor, 7000, hub=hub)
        assert len(server.rows(READINGS, hub=hub)) == len(kept) + 4, pages
        assert server.rows("PRAGMA integrity_check", hub=hub) == [("ok",)]
    assert whole > count - 15
    assert server.stop() == 0 and "Traceback" not in server.log and not server.events("salvage_failed")


async def test_every_absent_session_still_gets_its_messages(sound):
    server, token = sound
    spoil(server.file(), 1, b"\xff" * 100)
    assert server.start().events("hub_salvaged")
    for name in ABSENT:
        assert await payloads(await connect(server, token, name, clean=False), 1) == ["ON" * 3000]


def test_units_that_format_1_mixed_are_put_right_though_its_schema_is_lost(serve):
    server = serve()
    token = server.token()
    server.stop()
    with closing(open_file(path := server.file("old"), Migrations("history", SCHEMA.steps[:1]))) as file:
        file.execute("INSERT INTO series VALUES (1, 'plug', 'power', 'W', NULL)")
        rows = [(now_ms() - 1, 850, None), (now_ms(), 1.25, "kW")]
        file.executemany("INSERT INTO recent_points VALUES (1, ?, 0, ?, ?, 0)", rows)
        (page,) = file.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'gateway_migrations'"
        ).fetchone()
    spoil(path, page)
    server.start()
    wait_until(
        lambda: server.call(token, "query", "SELECT max(max) n FROM rollups", hub="old") == [{"n": 1.25}]
    )


async def test_what_is_lost_is_made_up_from_elsewhere_or_left_out_whole(sound):
    server, token = sound
    stored, counts = sorted(server.rows(READINGS)), server.rows(COUNTS)
    lose(server, "named-by-the-index", pages_of(server, "series")[:1])
    lose(server, "nameless", pages_of(server, "series", "sqlite_sequence"))
    lose(server, "no-rollups", [2, *pages_of(server, "buckets")])
    lose(server, "unsubscribed", pages_of(server, "mqtt_subscriptions"))
    server.start()
    for hub in ("named-by-the-index", "nameless", "no-rollups", "unsubscribed"):
        server.call(token, "listSensors", hub=hub)
    assert sorted(server.rows(READINGS, hub="named-by-the-index")) == stored
    wait_for_upgrade(server, "no-rollups")
    assert server.rows(COUNTS, hub="no-rollups") == counts
    assert server.rows("SELECT * FROM mqtt_sessions", hub="unsubscribed") == []  # so it subscribes again

    server.call(token, "reportReading", "newcomer", 1, hub="nameless")
    assert [reading[:3] for reading in server.rows(READINGS, hub="nameless")] == [("newcomer", "value", 1)]
    assert [count for _, count in server.rows(COUNTS, hub="nameless")] == [1, 1, 1]
