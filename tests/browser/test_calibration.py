from playwright.async_api import expect


async def open_dialog(page):
    await page.get_by_role("button", name="Unit and calibration").click()
    return page.get_by_role("dialog")


async def test_an_admin_calibrates_converts_and_undoes_it(server, page, report, check_accessibility):
    report("cellar", {"temp": 20.8}, unit="°C")
    await page.get_by_role("link", name="cellar").click()
    reading = page.get_by_role("region", name="temp").locator(".reading")
    dialog = await open_dialog(page)
    await dialog.get_by_label("Then add").fill("-0,5")
    await dialog.get_by_label("Show in").select_option("°F")
    await expect(dialog.get_by_role("status")).to_contain_text("20.8 °C, shows as 68.54 °F")
    await check_accessibility(page)
    await dialog.get_by_role("button", name="Save").dblclick()
    await expect(reading).to_have_text("68.54°F")
    await expect(dialog).to_have_count(0)

    await open_dialog(page)
    await expect(dialog.get_by_label("Show in")).to_have_value("°F")
    await dialog.get_by_role("button", name="Reset").click()
    await dialog.get_by_role("button", name="Save").click()
    await expect(reading).to_contain_text("°C")
    assert server.call(server.token(), "listSensors")[0]["metrics"]["temp"]["value"] == 20.8


async def test_a_wrong_unit_is_put_right_and_nonsense_is_refused(page, report):
    report("plug", {"power": 1.5}, unit="W")
    await page.get_by_role("link", name="plug").click()
    dialog = await open_dialog(page)
    await dialog.get_by_label("Measured in").fill("kW")
    await dialog.get_by_label("Show in").select_option("MW")
    await dialog.get_by_label("Show in").select_option("W")
    for scale, reason in [("two", "must be numbers"), ("0", "cannot be 0")]:
        await dialog.get_by_label("Multiply by").fill(scale)
        await dialog.get_by_role("button", name="Save").click()
        await expect(dialog.get_by_role("alert")).to_contain_text(reason)
    await dialog.get_by_label("Multiply by").fill("")
    await dialog.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("region", name="power").locator(".reading")).to_contain_text("1,500")
