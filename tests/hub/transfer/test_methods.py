import asyncio

import pytest

from gateway.hub.history import History
from gateway.hub.ingest import Ingest
from gateway.hub.series.readings import DAY_MS
from gateway.hub.settings import Retention
from gateway.testing.waiting import eventually
from gateway.times import now_ms
from tests.support.disk import stalled_disk


def record(value, ts=0, **more):
    return {"sensorId": "a", "metric": "m", "value": value, "ts": ts, **more}


async def test_an_import_reaches_back_to_1970_and_counts_what_is_new(gateway):
    assert await gateway.call("importReadings", [record(1), record(1)]) == {
        "new": 1,
        "known": 1,
        "expired": 0,
        "computed": 0,
    }
    again = [record(1), record(1, repeat=1), record("1")]
    assert await gateway.call("importReadings", again) == {"new": 2, "known": 1, "expired": 0, "computed": 0}
    assert gateway.rows("SELECT value, ts FROM readings ORDER BY 1") == [(1, 0), (1, 0), ("1", 0)]
    assert (await gateway.call("listSensors"))[0]["presence"] != "online"


@pytest.mark.parametrize("step", [1, 3, 1_001], ids=["dense", "thinner", "sparse"])
@pytest.mark.parametrize("stored", [50, 20_000], ids=["points", "chunks"])
async def test_an_import_among_packed_readings_adds_only_what_is_missing(gateway, stored, step):
    await gateway.call("importReadings", [record(ts, ts) for ts in range(0, 2 * stored, 2)])
    await (await gateway.agent()).get_feature(History).packer.pack_journal()
    times = range(0, 40 * step, step)
    known = sum(ts % 2 == 0 and ts < 2 * stored for ts in times)
    outcome = await gateway.call("importReadings", [record(ts, ts) for ts in reversed(times)])
    assert outcome == {"new": 40 - known, "known": known, "expired": 0, "computed": 0}
    assert gateway.rows("SELECT count(*), count(DISTINCT ts) FROM readings") == [(stored + 40 - known,) * 2]


async def test_imports_at_once_count_each_reading_once(gateway):
    outcomes = await asyncio.gather(*(gateway.call("importReadings", [record(1)]) for _ in range(5)))
    assert sum(outcome["new"] for outcome in outcomes) == len(gateway.readings()) == 1


@pytest.mark.parametrize(
    "bad", [record(1, -1), record(1, 2**62), record("x" * 256), record(1, metric=""), record(1, repeat=-1)]
)
async def test_one_bad_reading_refuses_them_all(gateway, bad):
    status, body = await gateway.post("importReadings", [[record(1), bad]])
    assert (status, body["error"][:12], gateway.readings()) == (400, "readings[1]:", [])


async def test_what_retention_has_taken_is_not_counted_twice(start_gateway):
    gateway = await start_gateway(retention=Retention(raw_days=1))
    old = [record(5, now_ms() - 10 * DAY_MS)]
    await gateway.call("importReadings", old)
    await (await gateway.agent()).get_feature(History).janitor.tidy()
    assert await gateway.call("importReadings", old) == {"new": 0, "known": 0, "expired": 1, "computed": 0}
    assert gateway.rows("SELECT DISTINCT count FROM rollups") == [(1,)]


async def test_a_watcher_sees_every_reading_that_it_asked_for_late_ones_too(gateway):
    watcher, now = await gateway.web(token=gateway.token("viewer"), protocol="false"), now_ms()
    assert await watcher.result("watchReadings", "house/+") == []
    await gateway.call("reportReading", "shed", 0)
    for value in (1, 2, 3):
        await gateway.call("reportReading", "house/attic", value, "t", now - value)
    seen = []
    while len(seen) < 3:
        seen += (await watcher.receive())["result"]
    assert seen == [{"sensorId": "house/attic", "metric": "t", "value": v, "ts": now - v} for v in (1, 2, 3)]

    await watcher.socket.close()
    hub = await gateway.agent()
    await eventually(lambda: not hub.get_feature(Ingest).observers)


async def test_a_watcher_sees_nothing_that_is_not_on_disk(gateway):
    watcher, hub = await gateway.web(protocol="false"), await gateway.agent()
    await watcher.result("watchReadings")
    with stalled_disk(hub.database):
        reporting = asyncio.create_task(gateway.call("reportReading", "a", 1))
        receiving = asyncio.create_task(watcher.receive())
        await eventually(
            lambda: "a" in hub.state["sensors"] and not hub.get_feature(Ingest).observers[0].__self__._waiting
        )
        await gateway.call("listSensors")
        assert not receiving.done()
    await reporting
    assert (await receiving)["result"][0]["value"] == 1
