import json

import pytest
from playwright.async_api import expect

from gateway.times import now_ms
from tests.faults.steps import connect


@pytest.fixture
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
    await expect(ignored).to_contain_text("at_[0-9]*")
    await device.publish("plug", '{"at_1": 1}')
    assert server.rows("SELECT DISTINCT metric FROM readings") == [("power",)]
    await ignored.get_by_role("button", name="Store again").click()
    await expect(page.get_by_text("Nothing is ignored.")).to_be_visible()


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
