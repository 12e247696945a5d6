import json

import pytest_asyncio
from playwright.async_api import expect

from gateway.times import now_ms
from tests.faults.steps import connect
from tests.mqtt.steps import connect_to, leave


@pytest_asyncio.fixture(loop_scope="session")
async def device(server):
    client = await connect(server, server.token("device"))
    yield client
    await client.close()


async def test_runaway_names_are_shown_deleted_and_ignored(server, device, visit, check_accessibility):
    for n in range(210):
        await device.send_publish("plug", json.dumps({"power": n, f"at_{now_ms() + n}": 1}))
    await device.until_pong()
    page = await visit(f"{server.url}/?view=diagnostics&tab=unwanted&token={server.token()}")
    await page.get_by_role("table", name="Runaway names").get_by_role("button").click()
    await expect(page.get_by_role("dialog")).to_contain_text("This deletes 210 series")
    await check_accessibility(page)
    await page.get_by_role("button", name="Delete for good").click()

    ignored = page.get_by_role("table", name="Ignored series")
    await expect(ignored).to_contain_text("at_[0-9]?????*")
    await device.publish("plug", '{"at_1000000": 1}')
    assert server.rows("SELECT DISTINCT metric FROM readings") == [("power",)]
    await ignored.get_by_role("button", name="Store again").click()
    await expect(page.get_by_text("Nothing is ignored.")).to_be_visible()


async def test_a_stored_secret_can_be_spared_and_a_withheld_one_allowed(
    server, device, visit, check_accessibility
):
    admin = server.token()
    stored = [
        {"sensorId": name, "metric": "pin", "value": 4520, "ts": now_ms()} for name in ("door", "crane")
    ]
    server.call(admin, "importReadings", stored)
    await device.publish("ups", '{"pin": 1250}')
    page = await visit(f"{server.url}/?view=diagnostics&tab=unwanted&token={admin}")
    await page.get_by_role("button", name="Delete secrets").click()
    await page.get_by_label("crane · pin: delete the series (1 value)").uncheck()
    await check_accessibility(page)
    await page.get_by_role("button", name="Delete for good").click()
    await expect(page.get_by_text("1 series seems")).to_be_visible()

    await page.get_by_role("button", name="Not a secret").click()
    await expect(page.get_by_role("table", name="Not secrets")).to_contain_text("ups")
    await device.publish("ups", '{"pin": 1300}')
    assert server.rows("SELECT sensor_id, value FROM readings ORDER BY 1") == [("crane", 4520), ("ups", 1300)]


async def test_a_message_that_was_too_large_can_be_downloaded(server, device, visit):
    payload = json.dumps([{"n": n} for n in range(50_001)])
    await device.publish("logger", payload)
    page = await visit(f"{server.url}/?view=diagnostics&tab=unreadable&token={server.token('viewer')}")
    await page.get_by_text("of which the start is shown").click()
    async with page.expect_download() as download:
        await page.get_by_role("button", name="Download all of it").click()
    assert (await (await download.value).path()).read_text() == payload


async def test_the_first_reading_of_a_clock_that_is_ahead_is_on_its_chart(server, device, visit):
    await device.publish("freezer", json.dumps({"ts": now_ms() + 7_200_000, "t": -18.5}))
    page = await visit(f"{server.url}/?view=charts&sensor=freezer&metric=t&token={server.token()}")
    await expect(page.locator(".chart canvas")).to_be_visible()
    await expect(page.locator(".chart table")).to_contain_text("18.5")


async def test_a_tokens_retained_messages_are_counted_and_cleared(server, device, visit, check_accessibility):
    camera = await connect(server, server.token("device", name="camera"))
    for client, topic in [(camera, "cam/1"), (camera, "cam/2"), (camera, "cmd/3"), (device, "cam/4")]:
        await client.publish(topic, "x", retain=True)
    page = await visit(f"{server.url}/?view=diagnostics&tab=unwanted&token={server.token()}")
    row = page.get_by_role("table", name="Retained messages").get_by_role("row", name="camera")
    await row.get_by_role("button").click()
    await expect(page.get_by_role("dialog")).to_contain_text("This clears 3 messages")
    await page.get_by_label("MQTT filter").fill("cam/#")
    await expect(page.get_by_role("dialog")).to_contain_text("This clears 2 messages")
    await check_accessibility(page)
    await page.get_by_role("button", name="Clear", exact=True).click()
    await expect(row.get_by_role("cell", name="1", exact=True)).to_be_visible()
    assert server.rows("SELECT topic FROM mqtt_retained ORDER BY 1") == [("cam/4",), ("cmd/3",)]
    await camera.close()


async def test_abandoned_sessions_are_ended_and_a_connected_one_stays(server, device, visit):
    token = server.token("viewer", name="wall")
    clients = [await connect_to(server, token, name, clean=False) for name in "abcd"]
    for client in clients[:3]:
        await client.subscribe("#", qos=1)
        await leave(client)
    await device.publish("cmd/a", "x")
    page = await visit(f"{server.url}/?view=diagnostics&tab=unwanted&token={server.token()}")
    section = page.get_by_role("region", name="Sessions whose clients are away")
    for client_id, expected in [("b", "1 session, and drops 1 waiting"), ("", "2 sessions, and drops 2")]:
        await section.get_by_role("button").click()
        await page.get_by_label("Client id").fill(client_id)
        await expect(page.get_by_role("dialog")).to_contain_text(f"This ends {expected}")
        await page.get_by_role("button", name="End", exact=True).click()
    await expect(section).to_contain_text("There are none.")
    assert server.rows("SELECT client_id FROM mqtt_sessions") == [("d",)]
    await clients[3].close()
