"""What the decoders make of text, secrets and backfills, in a gateway process."""

import json
import time

from tests.hub.decoders.backfills import BACKFILLS
from tests.hub.decoders.secret_messages import KEY, PASSWORD, PIN, UNREADABLE_WITH_SECRETS, WITH_SECRETS

QUOTA_EXCEEDED = 0x97


async def publish(device, topic, payload):
    return await device.publish(topic, payload if isinstance(payload, bytes | str) else json.dumps(payload))


async def test_text_stays_text_and_numbers_stay_numbers(hub):
    texts = {"firmware": "1.10", "a": "00123456", "b": "89445001021983048261", "c": "12E45678"}
    device = await hub.device()
    await device.report("node", texts | {"t": "21.50", "gas": "00123.40", "n": str(2**64 - 1)})
    await device.report("node/d", "04AB")
    await device.report("node/servicecode", "0H")
    metrics = hub.sensor("node")["metrics"]
    assert {name: latest["value"] for name, latest in metrics.items()} == texts | {
        "t": 21.5,
        "gas": 123.4,
        "n": 2**64 - 1,
        "d": "04AB",
        "servicecode": "0H",
    }
    assert not any(latest.get("unit") for latest in metrics.values())


async def test_the_past_and_discovery_decide_after_a_crash_too(hub):
    device = await hub.device()
    await device.report("homeassistant/text/a/config", {"stat_t": "node/note"})
    await device.report("node", {"label": "00123456", "water": "10000"})
    hub.crash()
    device = await hub.device()
    await device.report("node", {"label": "10000000", "water": "09999"})
    await device.report("node/note", "1.10")
    assert [hub.latest("node", metric) for metric in ("label", "water", "note")] == ["10000000", 9999, "1.10"]


async def test_long_text_is_listed_and_the_rest_is_stored(hub):
    await (await hub.device()).report("node", {"t": 1, "note": "x" * 256})
    [listed] = hub.call("listUnreadable")
    assert "'note' was left out" in listed["reason"] and "x" * 256 in listed["payload"]
    assert hub.values("node", "t") == [1]


async def test_a_secret_reaches_no_answer_file_or_log(hub):
    device = await hub.device()
    for topic, payload, *_ in WITH_SECRETS + UNREADABLE_WITH_SECRETS:
        await publish(device, topic, payload)
    assert hub.count() == sum(len(values) for _, _, values in WITH_SECRETS)
    unreadable = hub.call("listUnreadable")
    assert {topic for topic, _ in UNREADABLE_WITH_SECRETS} < {message["topic"] for message in unreadable}

    places = {"sensors": repr(hub.call("listSensors")).encode(), "unreadable": repr(unreadable).encode()}
    hub.server.kill()
    places["log"] = hub.server.log.encode()
    places |= {file: file.read_bytes() for file in hub.server.folder.rglob("*") if file.is_file()}
    assert b"node/cut" in places["log"] and any(b"side door" in places[file] for file in list(places)[3:])
    for place, content in places.items():
        assert not [secret for secret in (PIN, PASSWORD, KEY) if secret.encode() in content], place


async def test_letters_after_a_number_are_a_unit_if_common_or_if_the_series_has_that_unit(hub):
    device = await hub.device()
    await device.report("node/wind", "3 bft")
    await device.report("node/display", "0 H")
    hub.crash()
    device = await hub.device()
    sent = {"baro": "1011mb", "t": "21.5c", "tank": "6ltr", "wind": "4bft", "other": "4bft", "display": "0H"}
    for metric, payload in sent.items():
        await device.report(f"node/{metric}", payload)
    assert [hub.latest("node", metric) for metric in sent] == [1011, 21.5, 6, 4, "4bft", "0H"]


async def test_a_backfill_is_stored_in_every_format(hub):
    device, now = await hub.device(), int(time.time())
    for count, (name, backfill) in enumerate(BACKFILLS.items(), 1):
        await publish(device, *backfill(range(now - 5001, now)))
        assert hub.count() == count * 10_002, name


async def test_one_past_the_limit_is_refused_in_every_format(hub):
    device, now = await hub.device(version=5), int(time.time())
    for name, backfill in BACKFILLS.items():
        answer = await publish(device, *backfill(range(now - 25_001, now)))
        assert answer.reason == QUOTA_EXCEEDED, name
    assert (hub.count(), len(hub.call("listUnreadable"))) == (0, len(BACKFILLS))
