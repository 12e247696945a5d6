"""A crash leaves the file as it was after some commit, so this tries every one. The soak kills for real."""

import copy
import random
import sqlite3
from contextlib import closing
from functools import partial
from itertools import pairwise

from gateway.hub.history.layout import END_OF_TIME
from gateway.hub.history.upkeep import packer, placing
from gateway.hub.series.readings import Reading
from tests.faults.backfill import EXPIRING, PROGRESS, Backfill
from tests.support.history import open_history


def rows(path, query):
    with closing(sqlite3.connect(path)) as file:
        return file.execute(query).fetchall()


async def upload(history, backfill, batches):
    for _ in range(batches):
        history.add(
            [Reading(sensor, "value", value, None, ts) for sensor, ts, value in backfill.next_batch()]
        )
        await history.database.flush()
        backfill.acknowledge()


async def tidy(history):
    await history.packer.pack_journal()
    await history.packer.join_loose()
    expiring = [history.catalog.find(sensor, "value").id for sensor in EXPIRING]
    await history.janitor.seal(expiring, 0, END_OF_TIME)
    await history.janitor.pack_sealed(expiring, END_OF_TIME)


async def test_a_crash_after_any_commit_of_packing_or_retention_loses_and_doubles_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(packer, "_STEP_READINGS", 600)
    monkeypatch.setattr(placing, "LOOSE_TO_JOIN", 20)
    path, backfill, crashes = tmp_path / "hub.db", Backfill(random.Random(0), batches_late=6), []

    def keep_copy(_seconds):
        crashes.append((crashed := tmp_path / f"{len(crashes)}.db", copy.deepcopy(backfill)))
        with closing(sqlite3.connect(path)) as file, closing(sqlite3.connect(crashed)) as target:
            file.backup(target)

    async with open_history(path) as history:
        for _ in range(2):
            await upload(history, backfill, 6)
            history.database.on_commit = keep_copy
            await tidy(history)
            history.database.on_commit = lambda _: None

    for work, query in PROGRESS.items():
        states = [rows(crashed, query) for crashed, _ in crashes]
        assert any(one != other for one, other in pairwise(states)), f"no commit was one of {work}"
    for crashed, backfill in crashes:
        assert backfill.faults(partial(rows, crashed)) == []
        async with open_history(crashed) as history:
            await upload(history, backfill, 1)
            await tidy(history)
        assert backfill.faults(partial(rows, crashed)) == []
        assert rows(crashed, "SELECT * FROM readings WHERE sensor_id LIKE 'expiring/%'") == []
