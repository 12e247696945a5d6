"""Devices that go on using a sensor's former id, and a real process that is killed during a repair."""

import contextlib
import threading

import pytest

from gateway.testing.waiting import wait_until


async def test_messages_and_availability_follow_and_no_token_gains_a_right(hub):
    own, other = await hub.device("shed/#", name="own"), await hub.device("house/#", name="other")
    await own.report("shed/probe", {"t": 1})
    await own.report("shed/probe", {"t": 2})
    hub.call("renameSensor", "shed/probe", "house/attic")
    await own.report("shed/probe", {"t": 3, "h": 50})
    await other.report("house/attic", {"t": 99})
    hub.server.call(own.token, "reportReading", "shed/probe", 4, "t")
    for token in (own.token, other.token):
        with pytest.raises(Exception, match="may not report"):
            hub.server.call(token, "reportReading", "house/attic", 99, "t")
    await own.report("shed/probe/status", "offline")
    hub.crash()
    assert hub.sensor("house/attic")["presence"] == "offline"
    assert (hub.values("house/attic", "t"), hub.values("house/attic", "h")) == ([1, 2, 3, 4], [50])
    assert hub.values("house/attic@other", "t") == [99]

    hub.call("setSensorTopic", "house/attic", "house/attic")
    with pytest.raises(Exception, match="may not report"):
        hub.server.call(own.token, "reportReading", "shed/probe", 5, "t")


async def test_a_former_id_that_nobody_owned_is_no_way_into_an_owned_sensor(hub):
    own, other = await hub.device("house/#"), await hub.device("imported/#", name="other")
    await own.report("house/attic", {"t": 2})
    hub.call("importReadings", [{"sensorId": "imported", "metric": "t", "ts": 1, "value": 1}])
    hub.call("renameSensor", "imported", "house/attic")
    await other.report("imported", {"t": 99})
    assert (hub.latest("house/attic", "t"), hub.latest("imported@other", "t")) == (2, 99)


async def test_an_ignored_metric_stays_ignored(hub):
    device = await hub.device("#")
    await device.report("plug", {"power": 1, "junk": 1})
    hub.call("deleteSeries", "plug", "junk", True)
    hub.call("renameSensor", "plug", "kettle")
    await device.report("plug", {"power": 2, "junk": 2})
    assert list(hub.sensor("kettle")["metrics"]) == ["power"]


@pytest.mark.parametrize(
    "repair", [("renameSensor", "a", "b"), ("deleteReadings", "a", "value", 0, "2026-01-01")]
)
def test_a_repair_that_kill_9_interrupts_is_finished(hub, repair):
    start, count = 1_700_000_000_000, 150_000
    for first in range(0, count, 5000):
        times = range(start + first * 1000, start + (first + 5000) * 1000, 1000)
        hub.call("importReadings", [{"sensorId": "a", "metric": "value", "ts": t, "value": 1} for t in times])
    hub.call("reportReading", "b", 2)

    def call():
        with contextlib.suppress(Exception):
            hub.call(*repair)

    (caller := threading.Thread(target=call)).start()
    while caller.is_alive() and not hub.server.rows("SELECT 1 FROM gateway_moves"):
        pass
    hub.server.kill()
    caller.join()
    hub.server.start()
    wait_until(lambda: not hub.server.rows("SELECT 1 FROM gateway_moves"))
    expected = [("b", count + 1 if repair[0] == "renameSensor" else 1)]
    assert hub.server.rows("SELECT sensor_id, count(*) FROM readings GROUP BY 1") == expected
    assert (
        hub.server.rows("SELECT sensor_id, sum(count) FROM rollups WHERE width = 86400000 GROUP BY 1")
        == expected
    )
    for deletion in hub.call("listDeletions"):
        hub.call("undoDeletion", deletion["id"])
    assert hub.count() == count + 1
