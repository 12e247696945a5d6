"""One kind of work on history must not spoil another that is under way, nor give up when the disk fails."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from gateway.hub.history.layout import DAY, FINEST, HOUR, SCALE
from gateway.hub.history.tables import schema
from gateway.hub.history.upkeep import janitor
from gateway.hub.series.readings import Reading
from gateway.storage import Migrations, StorageError, open_file
from gateway.storage.folder import DataFolder
from gateway.testing.waiting import eventually
from tests.support.history import open_history

START = 20_000 * DAY


@pytest.fixture
def upgrade_has_not_begun(monkeypatch):
    """As for the last series of a large file."""
    monkeypatch.setattr(janitor.Janitor, "run", lambda *_: asyncio.Event().wait())


def write_format_1(folder, metric, unit, sent):
    """One series, with a value and a unit for every five minutes."""
    path = DataFolder(folder / "data").instance_file("sensor-hub", "default")
    open_file(path, Migrations("history", schema.SCHEMA.steps[:1])).close()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("INSERT INTO series VALUES (1, 'a', ?, ?, NULL)", (metric, unit))
        for n, (value, own_unit) in enumerate(sent):
            ts = START + n * FINEST
            file.execute("INSERT INTO points VALUES (1, ?, 0, ?, 0, ?, 0)", (ts, value, own_unit))
            is_text = isinstance(value, str)
            sums = (
                (0, None, None, 0, value, ts * 1000)
                if is_text
                else (1, value, value, value / SCALE, None, None)
            )
            for width in (FINEST, HOUR, DAY):
                row = width, ts // width * width, *sums
                file.execute("REPLACE INTO buckets VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, 0)", row)


@pytest.mark.usefixtures("upgrade_has_not_begun")
async def test_deleting_secrets_during_an_upgrade_leaves_none_in_the_old_rollups(start_gateway, tmp_path):
    write_format_1(tmp_path, "log", None, [("cannot open ftp://backup:hunter22@nas", None), ("fine", None)])
    gateway = await start_gateway()
    assert [each["action"] for each in (await gateway.call("deleteSecrets"))["found"]] == ["mask"]
    assert not any(b"hunter22" in path.read_bytes() for path in tmp_path.rglob("*.db*"))


@pytest.mark.usefixtures("upgrade_has_not_begun")
async def test_a_formula_set_during_an_upgrade_gets_its_input_in_one_unit(start_gateway, tmp_path):
    write_format_1(tmp_path, "power", "W", [(850, None), (1.25, "kW"), (920, None)])
    gateway = await start_gateway()
    await gateway.call("setFormula", "twice", "value", "2 * p", {"p": {"sensorId": "a", "metric": "power"}})
    results = "SELECT value FROM readings WHERE sensor_id = 'twice' ORDER BY ts"
    await eventually(lambda: gateway.rows(results))
    assert gateway.rows(results)[:3] == [(1700,), (2500,), (1840,)]


@pytest.mark.parametrize("error", [StorageError("the disk is full"), OSError("the disk is gone")], ids=str)
async def test_an_upgrade_that_fails_is_soon_tried_again(start_gateway, tmp_path, monkeypatch, error):
    write_format_1(tmp_path, "power", "W", [(850, None)])
    tidy, errors = janitor.Janitor.tidy, [error]

    async def fail_once(self):
        if errors:
            raise errors.pop()
        return await tidy(self)

    monkeypatch.setattr(janitor.Janitor, "tidy", fail_once)
    monkeypatch.setattr(janitor, "_RESUME_SECONDS", 0.01)
    gateway = await start_gateway()
    await gateway.agent()
    await eventually(lambda: gateway.rows("SELECT * FROM gateway_series_to_upgrade") == [])


async def test_a_day_that_two_tasks_pack_keeps_the_rollups_sealed_between_them(tmp_path, monkeypatch):
    """Retention packs sealed days, and so does the end of a repair."""
    async with open_history(tmp_path / "hub.db") as history:
        history.add([Reading("a", "m", n, None, START + n * FINEST) for n in range(48)])
        await history.database.flush()
        await history.janitor.seal([1], 0, START + 2 * HOUR)
        rewrite = history.packer.rewrite

        async def after_retention(plan):
            monkeypatch.undo()
            await history.janitor.pack_sealed([1], START + DAY)
            await history.janitor.seal([1], 0, START + DAY)
            await rewrite(plan)

        monkeypatch.setattr(history.packer, "rewrite", after_retention)
        await history.janitor.pack_sealed([1], START + DAY)
        counts = history.database.sql("SELECT sum(count) AS n FROM rollups GROUP BY width")
        assert counts == [{"n": 48}] * 3
