import csv
import io
import json
import re
import sqlite3

import pytest
from aiohttp import ClientPayloadError

from gateway.hub.history import History
from gateway.hub.history.reads import exports
from gateway.hub.history.tables import scans
from gateway.hub.history.upkeep import packer
from gateway.testing.in_process import HUB

T = 1_700_000_000_000


async def store(gateway, *rows):
    readings = [dict(zip(("sensorId", "metric", "value", "ts"), row, strict=True)) for row in rows]
    await gateway.call("importReadings", readings)


async def get(gateway, token=None, **query):
    return await gateway.http.get(f"{HUB}/export", params={"token": token or gateway.admin, **query})


async def exported(gateway, **query):
    text = await (await get(gateway, format="jsonl", **query)).text()
    return [(r["sensorId"], r["metric"], r["value"], r["ts"]) for r in map(json.loads, text.splitlines())]


async def test_a_viewer_downloads_csv_and_a_device_does_not(gateway):
    await gateway.call("reportReading", "shed", -1.5, "temperature", T, "°C")
    response = await get(gateway, gateway.token("viewer"))
    assert response.headers["Content-Disposition"] == 'attachment; filename="readings-default.csv"'
    assert (await response.text()).splitlines() == [
        "time,sensor_id,metric,value,unit,repeat",
        "2023-11-14T22:13:20.000Z,shed,temperature,-1.5,°C,",
    ]
    assert (await get(gateway, gateway.token("device"))).status == 403


async def test_filters(gateway):
    rows = [("a/1", "t", 1, T), ("a/1", "t", 2, T + 1), ("a/2", "h", 3, T + 2), ("b", "t", 4, T + 3)]
    await store(gateway, *rows)
    assert await exported(gateway, sensor="b") == rows[3:]
    assert await exported(gateway, sensor="a/#", metric="t") == rows[:2]
    assert await exported(gateway, start=T + 1, end="2023-11-14T22:13:20.003Z") == rows[1:3]


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({"format": "xlsx"}, 400),
        ({"start": "yesterday"}, 400),
        ({"start": T, "end": T}, 400),
        ({"from": T}, 400),
        ({"sensor": "typo"}, 404),
    ],
)
async def test_a_bad_request_gets_an_error_and_no_file(gateway, query, status):
    response = await get(gateway, **query)
    assert (response.status, list(await response.json())) == (status, ["error"])


async def test_no_cell_starts_a_formula_whichever_separator_a_spreadsheet_assumes(gateway):
    texts = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "a;=1", "a\t=1", "a\n=1", 'a;"=1']
    readings = [{"sensorId": t, "metric": t, "value": v, "unit": t, "ts": T} for t in texts for v in (t, -7)]
    await gateway.call("importReadings", readings)
    text = await (await get(gateway)).text()
    for separator in ",;\t":
        cells = [c for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) for c in row]
        assert {cell for cell in cells if re.match(r"\s*[=+\-@]", cell)} == (
            {"-7"} if separator == "," else set()
        )


@pytest.mark.parametrize("pack_after", range(1, 6))
async def test_packing_during_a_download_loses_and_doubles_nothing(gateway, monkeypatch, pack_after):
    monkeypatch.setattr(scans, "PAGE_READINGS", 10)
    hub = await gateway.agent()
    rows = [(sensor, "m", value, T + value // 2) for sensor in "ab" for value in range(14)]
    await store(gateway, *rows[::2])
    await hub.get_feature(History).packer.pack_journal()
    await store(gateway, *rows[1::2])

    read, reads = hub.database.read, []

    async def read_then_pack(*arguments):
        if arguments[1] is packer.READERS:
            return await read(*arguments)
        reads.append(await read(*arguments))
        if len(reads) == pack_after:
            await hub.get_feature(History).packer.pack_journal()
            # Only with no reader left can the log be emptied.
            with sqlite3.connect(gateway.file(), timeout=0) as file:
                assert file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        return reads[-1]

    monkeypatch.setattr(hub.database, "read", read_then_pack)
    assert sorted(await exported(gateway)) == rows
    assert len(reads) > pack_after


async def test_a_download_that_fails_does_not_look_complete(gateway, monkeypatch):
    await store(gateway, ("a", "m", 1, T))

    def fail(*_):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(exports.Pages, "read_next", fail)
    with pytest.raises(ClientPayloadError):
        await (await get(gateway)).read()
