"""The banner that says why readings are not being stored."""

import resource

from playwright.async_api import expect

from gateway.testing import MqttClient, packets


async def test_a_failing_disk_shows_a_banner_until_it_recovers(server, page, report, check_accessibility):
    report("kitchen", {"temperature": 21})
    client = await (await MqttClient.over_tcp(server.mqtt_port)).connect(password=server.token())
    banner = page.get_by_text("Cannot write to disk: disk I/O error.")

    size = server.file().with_suffix(".db-wal").stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    await client.send_publish("kitchen/temperature", "22", qos=1)
    await expect(banner).to_be_visible()
    await expect(banner).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    await page.reload()
    await expect(banner).to_be_visible()
    await expect(page.get_by_role("article")).to_contain_text("kitchen")
    await check_accessibility(page)

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await client.expect(packets.PUBACK)
    await expect(banner).to_be_hidden()


async def test_a_damaged_file_shows_a_banner_until_an_admin_acknowledges_it(
    server, visit, report, check_accessibility
):
    report("kitchen", {"temperature": 21})
    server.stop()
    with server.file().open("r+b") as file:
        file.write(b"garbage" * 10)
    server.start()
    viewer, admin = [await visit(f"{server.url}/?token={server.token(role)}") for role in ("viewer", "admin")]
    for page in (viewer, admin):
        await expect(page.get_by_role("alert")).to_contain_text("The file of the hub “default” was damaged.")
        await expect(page.get_by_role("article")).to_contain_text("kitchen")
    await expect(viewer.get_by_role("button", name="Acknowledge")).to_be_hidden()
    await check_accessibility(admin)
    await admin.set_viewport_size({"width": 375, "height": 700})
    assert await admin.get_by_role("alert").evaluate("banner => banner.scrollWidth") <= 375

    await admin.get_by_role("button", name="Acknowledge").click()
    for page in (viewer, admin):
        await expect(page.get_by_role("alert")).to_be_hidden()
