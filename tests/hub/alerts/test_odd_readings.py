"""Readings that are repeated, old or imported."""

import asyncio
import json

import pytest

from gateway.times import now_ms


async def events(gateway):
    return [event["event"] for event in reversed(await gateway.call("getAlertHistory"))]


async def above(gateway, threshold, **options):
    await gateway.call(
        "setAlertRule", name="High", sensor="a", condition="above", threshold=threshold, **options
    )


async def test_a_resent_batch_with_one_time_fires_once(gateway):
    await above(gateway, 30)
    device, ts = await gateway.mqtt(), now_ms()
    for values in ([35, 20], [35, 20], [35, 20]):
        await device.publish("a", json.dumps([{"ts": ts, "value": value} for value in values]))
    assert await events(gateway) == ["fired", "resolved"]


@pytest.mark.parametrize("before", [[], [{"sensorId": "other", "value": 1}]], ids=["alone", "mixed"])
async def test_of_a_buffered_backlog_only_the_last_reading_is_judged(gateway, before):
    await above(gateway, 30)
    start = now_ms() - 10**8
    backlog = [
        {"sensorId": "a", "value": value, "ts": start + n} for n, value in enumerate([35, 20, 35, 20, 40])
    ]
    await gateway.call("reportReadings", before + backlog)
    assert await events(gateway) == ["fired"]


async def test_hysteresis_is_exact_in_decimal(gateway):
    await above(gateway, 0.3, hysteresis=0.1)
    for value in (0.4, 0.2):
        await gateway.call("reportReading", "a", value)
    assert await events(gateway) == ["fired", "resolved"]


async def test_a_repeat_ends_a_silence_and_an_import_never_starts_one(start_gateway):
    gateway, ts = await start_gateway(), now_ms()
    await gateway.call("importReadings", [{"sensorId": "archive", "metric": "m", "value": 1, "ts": ts}])
    await gateway.call("reportReading", "a", 1, "value", ts)
    await gateway.call("setAlertRule", name="Quiet", sensor="#", condition="silent", holdSeconds=1)
    gateway = await start_gateway()
    while not (firing := await gateway.call("listAlerts")):
        await asyncio.sleep(0.05)
    assert [alert["sensorId"] for alert in firing] == ["a"]
    assert (await gateway.call("listSensors"))[1]["presence"] == "unknown"
    await gateway.call("reportReading", "a", 1, "value", ts)
    assert (await events(gateway))[:2] == ["fired", "resolved"]
