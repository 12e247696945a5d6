import asyncio
import re
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.server.monitoring.routes import LISTED_HUBS
from gateway.testing import eventually


async def get(gateway, path, token):
    return await gateway.http.get(path, headers={"Authorization": f"Bearer {token}"} if token else {})


async def scrape(gateway):
    """Each sample under its name, with `gateway_` left off, and its label's value if it has one."""
    response = await get(gateway, "/metrics", gateway.admin)
    assert response.status == 200
    return {
        " ".join([sample.name.removeprefix("gateway_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(await response.text())
        for sample in family.samples
    }


@pytest.mark.parametrize("path", ["/metrics", "/status"])
async def test_only_admins_and_viewers_of_every_hub_may_look(gateway, path):
    tokens = {
        None: 401,
        "wrong": 401,
        gateway.token("device"): 403,
        gateway.token("viewer", hub="default"): 403,
        gateway.token("admin", hub="default"): 403,
        gateway.token("viewer"): 200,
        gateway.admin: 200,
    }
    assert {token: (await get(gateway, path, token)).status for token in tokens} == tokens
    assert (await scrape(gateway))["refused_logins_total"] == 1


async def test_the_figures_follow_what_clients_do(start_gateway):
    gateway = await start_gateway(limits={"backlog_messages": 2})
    absent = await gateway.mqtt(client_id="absent", clean=False)
    await absent.subscribe("shed/#", qos=1)
    await absent.close()
    await eventually(lambda: not any(hub.connections for hub in gateway.core.registry.instances))
    listener, publisher = await gateway.mqtt(version=5), await gateway.mqtt()
    await (await gateway.web()).greeting()
    await listener.subscribe("shed/#")
    for value in range(3):
        await publisher.publish("shed/temperature", str(value), retain=True)
    await gateway.call("reportReading", "attic", 1)

    found = await scrape(gateway)
    expected = {
        "healthy": 1,
        "connections MQTT 3.1.1 over WebSocket": 1,
        "connections MQTT 5 over WebSocket": 1,
        "connections JSON over WebSocket": 1,
        "messages_received_total": 3,
        "messages_sent_total": 3,
        "readings_total": 4,
        "calls_total": 1,
        "sessions": 3,
        "subscriptions": 2,
        "retained_messages": 1,
        "backlog_messages": 2,
        "backlog_bytes": 2 * len("shed/temperature0"),
        "uncommitted_bytes": 0,
        "messages_dropped_total backlog_full": 1,
        "messages_dropped_total queue_full": 0,
        "instances awake": 1,
        "instances asleep": 0,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert found["commit_seconds_count"] == found["commit_seconds_bucket +Inf"] >= 4
    assert all(found[name] > 0 for name in ("commit_seconds_sum", "received_bytes_total", "sent_bytes_total"))


async def test_a_blocked_loop_shows_as_lag(gateway):
    time.sleep(0.8)
    await asyncio.sleep(0.01)
    found = await scrape(gateway)
    assert found["loop_lag_seconds_count"] > found["loop_lag_seconds_bucket 0.5"]
    assert (await (await get(gateway, "/status", gateway.admin)).json())["loopLagSeconds"] > 0.5


async def test_no_counter_goes_down_when_a_hub_ends(gateway):
    await gateway.post("reportReading", ["shed", 1], path="/agents/sensor-hub/brief")
    before = await scrape(gateway)
    await gateway.post("reportReading", ["shed", 2], path="/agents/sensor-hub/brief")
    (await gateway.agent(name="brief")).destroy()
    await eventually(lambda: len(gateway.core.registry.instances) == 1)

    for _ in range(2):
        after = await scrape(gateway)
        assert (after["readings_total"], after["instances awake"]) == (2, 1)
        assert after["commit_seconds_count"] > before["commit_seconds_count"]


async def test_more_hubs_add_no_series_and_stay_asleep(gateway):
    alone = await scrape(gateway)
    for number in range(LISTED_HUBS + 1):
        await gateway.post("reportReading", ["shed", 1], path=f"/agents/sensor-hub/site-{number}")
    await gateway.hibernate()

    status = await (await get(gateway, "/status", gateway.admin)).json()
    assert [hub["readings"] for hub in status["hubs"]] == [1] * LISTED_HUBS
    found = await scrape(gateway)
    assert found.keys() == alone.keys()
    assert (found["instances awake"], found["instances asleep"]) == (0, LISTED_HUBS + 2)
    assert not any(
        hub.hibernation.is_awake or hub.hibernation.is_in_transition
        for hub in gateway.core.registry.instances
    )


async def test_the_manual_lists_every_metric(gateway):
    text = await (await get(gateway, "/metrics", gateway.admin)).text()
    manual = (Path(__file__).parents[2] / "docs/guides/monitoring.md").read_text()
    assert set(re.findall(r"# TYPE (gateway_\w+)", text)) == set(re.findall(r"`(gateway_\w+)`", manual))


async def test_a_wrong_acknowledgement_is_a_bad_request(gateway):
    for body in (b"", b'{"ids": 1}', b'{"other": ' + b"[" * 100_000):
        response = await gateway.http.post(f"/damage/acknowledge?token={gateway.admin}", data=body)
        assert response.status == 400 and '{"ids"' in (await response.json())["error"]
