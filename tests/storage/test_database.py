import asyncio
import sqlite3
from contextlib import closing

import pytest

from gateway.limits import Limits
from gateway.storage import FORMAT_VERSION, Database, DataFolder, StorageError, open_file
from gateway.testing.waiting import eventually
from tests.support.disk import stalled_disk

SCHEMA = "CREATE TABLE IF NOT EXISTS items (value UNIQUE)"
INSERT = "INSERT INTO items VALUES (?)"


@pytest.fixture
async def database(tmp_path):
    database = Database(tmp_path / "test.db", SCHEMA, Limits(uncommitted_bytes=10_000))
    await database.open()
    yield database
    await database.close()


def on_disk(database):
    with closing(sqlite3.connect(database.path)) as file:
        return [value for (value,) in file.execute("SELECT value FROM items ORDER BY rowid")]


async def test_commits_wait_for_fsync(database):
    assert database.sql("PRAGMA synchronous") == [{"synchronous": 2}]


async def test_a_callback_finds_its_change_on_disk(database):
    seen = []
    database.write(INSERT, (1,))
    database.after_commit(lambda: seen.append(on_disk(database)))
    assert seen == []
    await database.flush()
    assert seen == [[1]]


async def test_changes_made_during_a_commit_share_the_next_one(database):
    with stalled_disk(database):
        for value in range(20):
            database.write(INSERT, (value,))
            database.after_commit(lambda: None)
            await asyncio.sleep(0)
    await database.flush()
    assert (on_disk(database), database.committed) == (list(range(20)), 2)


async def test_a_change_that_nobody_waits_for_is_stored_too(database):
    database.write(INSERT, (1,))
    await eventually(lambda: on_disk(database) == [1])


async def test_a_long_commit_delay_holds_up_no_waiter_no_retry_and_no_stop(tmp_path):
    database = Database(tmp_path / "test.db", SCHEMA, Limits(commit_delay_seconds=600))
    await database.open()
    database.write(INSERT, (1,))
    await asyncio.sleep(2 * Limits().commit_delay_seconds)
    assert on_disk(database) == []

    with closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="locked"):
            await database.flush()
    await eventually(lambda: database.is_idle)
    assert on_disk(database) == [1]

    database.write(INSERT, (2,))
    await database.close()
    assert on_disk(database) == [1, 2]


async def test_closing_gives_free_pages_back(database):
    database.write(INSERT, (bytes(600_000),))
    database.write(INSERT, (1,))
    await database.flush()
    database.write("DELETE FROM items WHERE value != 1")
    await database.close()
    assert database.path.stat().st_size < 50_000
    assert on_disk(database) == [1]


async def test_sql_sees_earlier_writes_and_keeps_their_order(database):
    database.write(INSERT, (1,))
    database.before_commit(lambda: database.write(INSERT, (2,)))
    database.sql(INSERT, (3,))
    database.write(INSERT, (4,))
    assert [row["value"] for row in database.sql("SELECT value FROM items ORDER BY rowid")] == [1, 2, 3, 4]
    assert on_disk(database) == []


@pytest.mark.parametrize("verb", ["INSERT", "INSERT OR ROLLBACK"])
async def test_a_failing_statement_costs_nobody_elses_change(database, verb):
    database.write(INSERT, (1,))
    database.sql(INSERT, (2,))
    with pytest.raises(sqlite3.IntegrityError):
        database.sql(f"{verb} INTO items VALUES (1)")
    await database.flush()
    assert on_disk(database) == [1, 2]


async def test_input_pauses_while_the_batch_is_full(database):
    with stalled_disk(database):
        database.write(INSERT, (1,), size=20_000)
        await database.pause()  # the commit has taken that batch
        database.write(INSERT, (2,), size=20_000)
        paused = asyncio.create_task(database.pause())
        await asyncio.sleep(0)  # it runs until it has to wait
        assert not paused.done()
    await paused


async def test_a_full_disk_acknowledges_nothing_and_loses_nothing(database):
    acknowledged = []
    database.sql("PRAGMA max_page_count = 10")
    database.sql(INSERT, ("small",))
    database.write(INSERT, ("x" * 100_000,))
    database.after_commit(lambda: acknowledged.append(True))
    with pytest.raises(StorageError, match="disk is full"):
        await database.flush()
    database.write(INSERT, ("later",))
    with pytest.raises(StorageError):
        database.sql(INSERT, ("refused",))
    assert database.sql("SELECT * FROM items") == acknowledged == []

    database.sql("PRAGMA max_page_count = 1000")
    await eventually(lambda: not database.failure)
    await database.flush()
    assert acknowledged == [True]
    assert on_disk(database) == ["small", "x" * 100_000, "later"]


async def test_a_commit_that_can_never_succeed_is_reported_and_not_acknowledged(database):
    events = []
    database.on_broken = lambda: events.append("broken")
    database.write("INSERT INTO nowhere VALUES (1)")
    database.after_commit(lambda: events.append("acknowledged"))
    with pytest.raises(StorageError):
        await database.flush()
    assert events == ["broken"]


def test_a_file_carries_its_format_and_is_private(tmp_path):
    path = tmp_path / "new" / "test.db"
    with closing(open_file(path, SCHEMA)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
        modes = {p.name: p.stat().st_mode & 0o077 for p in [path.parent, *path.parent.iterdir()]}
    assert modes == {"new": 0, "test.db": 0, "test.db-wal": 0, "test.db-shm": 0}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "upgrade it"),
        ("CREATE TABLE theirs (x)", "another program's database"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_refused_untouched(tmp_path, script, cause):
    path = tmp_path / "test.db"
    if script:
        with closing(sqlite3.connect(path)) as file:
            file.executescript(script)
    else:
        path.write_text("This is a letter, and long enough to be mistaken for a header. " * 10)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=cause):
        open_file(path, SCHEMA)
    assert path.read_bytes() == before


def test_instance_names_stay_in_the_folder_and_apart_whatever_the_case(tmp_path):
    folder = DataFolder(tmp_path)
    names = ["shed", "Shed", "%53hed", "..", "../x", "a\\b", ".hidden", "a.db"]
    files = [folder.instance_file("sensor-hub", name) for name in names]
    assert {file.parent for file in files} == {tmp_path / "agents" / "sensor-hub"}
    assert len({file.name.lower() for file in files}) == len(names)
    for file in files:
        open_file(file, SCHEMA).close()
    assert folder.instances("sensor-hub") == sorted(names)


async def test_a_batch_that_would_come_out_differently_the_second_time_is_never_acknowledged(database):
    database.sql("INSERT INTO items VALUES (random())")
    (row,) = database.sql("SELECT * FROM items")
    with pytest.raises(sqlite3.IntegrityError):
        database.sql("INSERT OR ROLLBACK INTO items VALUES (?)", (row["value"],))
    with pytest.raises(StorageError, match="cannot repeat"):
        await database.flush()
    assert on_disk(database) == []


async def test_while_another_program_holds_the_file_sql_reads_and_refuses_to_write(database):
    with closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert database.sql("SELECT * FROM items") == []
        with pytest.raises(StorageError, match="locked"):
            database.sql(INSERT, (1,))


async def test_a_read_that_comes_after_erasing_is_refused(database):
    await database.close()
    await database.erase()
    with pytest.raises(StorageError, match="has stopped"):
        await database.read(lambda file: file.execute("SELECT * FROM items").fetchall())


async def test_a_cursor_left_half_read_hides_no_commit_from_the_next_read(database):
    database.sql("INSERT INTO items VALUES (1), (2), (3)")
    await database.flush()
    left = await database.read(lambda file: file.execute("SELECT value FROM items"))
    database.write(INSERT, (4,))
    await database.flush()
    found = await database.read(lambda file: (file, file.execute("SELECT count(*) FROM items").fetchone()))
    assert found == (left.connection, (4,))
