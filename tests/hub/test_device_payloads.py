"""The cases are model-written from the formats' documentation, with invented ids. None is from hardware."""

import json
from pathlib import Path

import pytest

from gateway.hub.readings import now_ms
from tests.support import packets

CASES = {
    case["id"]: case
    for case in map(json.loads, Path(__file__).with_name("device_payloads.jsonl").read_text().splitlines())
}


async def publish(gateway, case):
    client = await gateway.mqtt(client_id=case.get("client_id", ""))
    payload = bytes.fromhex(case["payload_hex"]) if "payload_hex" in case else case["payload"]
    assert (await client.publish(case["topic"], payload)).kind == packets.PUBACK


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
async def test_what_is_stored(start_gateway, case):
    gateway = await start_gateway()
    if "after" in case:
        for earlier in case["after"]:
            await publish(gateway, CASES[earlier])
        gateway = await start_gateway()  # what they taught survives a restart
    before, started = gateway.rows("SELECT * FROM readings"), now_ms()
    await publish(gateway, case)

    stored = [
        (*row, "arrival" if started <= ts <= now_ms() else ts)
        for *row, ts in gateway.rows("SELECT * FROM readings")
        if (*row, ts) not in before
    ]
    expected = [
        (e["device"], e["metric"], e["value"], e.get("unit"), e.get("ts_ms", "arrival"))
        for e in case["expect"]
    ]
    assert len(stored) == len(expected) and set(stored) == set(expected)
