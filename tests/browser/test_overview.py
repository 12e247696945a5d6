import re
import time

from playwright.async_api import expect

from tests.support.clients import MqttClient


async def test_values_and_presence_follow_a_device(server, page):
    device = await MqttClient.over_tcp(server.mqtt_port)
    await device.connect(password=server.token("device"))
    card = page.get_by_role("article", name="home/kitchen")

    await device.publish("home/kitchen/temperature", "21.5 °C")
    await expect(card.get_by_role("definition")).to_have_text("21.5°C")
    await expect(card).to_contain_text("Online")

    await device.publish("home/kitchen/temperature", "22 °C")
    await expect(card.get_by_role("definition")).to_have_text("22.0°C")  # the digits stay in place

    await device.publish("home/kitchen/availability", "offline")
    await expect(card).to_contain_text("Offline")
    await device.close()


async def test_numbers_are_written_for_people(page, report):
    cases = {0.1 + 0.2: "0.3", 1234567: "1,234,567", -21.456789: "-21.46", 0.00042: "0.00042", 3e20: "3E20"}
    report("meter", dict(zip("abcde", cases, strict=True)))
    await expect(page.get_by_role("definition")).to_have_text(list(cases.values()))


async def test_ages_are_on_the_gateways_clock_and_grow(page, report):
    report("kitchen", {"temperature": 21})
    await page.clock.install(time=time.time() + 3 * 86_400)
    await page.reload()
    await expect(page.locator("time")).to_have_text(re.compile("just now|s ago"))

    await page.clock.set_system_time(time.time() + 3 * 86_400 + 2.5 * 3600)
    await expect(page.locator("time")).to_have_text("2 h ago")


async def test_device_text_stays_text(page, report):
    markup = '<img src=x onerror="alert(1)">'
    report(markup, {markup: markup})
    report(markup, {"number": 1}, unit="<b>V</b>")
    card = page.get_by_role("article")
    await expect(card.get_by_role("heading")).to_have_text(markup)
    await expect(card.get_by_role("term")).to_have_text([markup, "number"])
    await expect(card.get_by_role("definition")).to_have_text([markup, "1<b>V</b>"])
    await expect(card.locator("img, b")).to_have_count(0)


async def test_names_that_javascript_objects_inherit_are_ordinary_names(page, report):
    names = ["__proto__", "constructor", "toString"]
    for value in (1, 2):
        for name in names:
            report(name, dict.fromkeys(names, value))
        await expect(page.get_by_role("definition")).to_have_text([str(value)] * 9)
    await expect(page.get_by_role("heading", level=2)).to_have_text(names)
    await expect(page.get_by_role("term")).to_have_text(names * 3)


async def test_search_matches_sensors_and_metrics(page, report):
    report("Kitchen", {"temperature": 21})
    report("cellar", {"temperature": 12, "humidity": 80})
    for search, found in [("kitch", ["Kitchen"]), ("temp", ["cellar", "Kitchen"]), ("HUM cel", ["cellar"])]:
        await page.get_by_role("searchbox").fill(search)
        await expect(page.get_by_role("heading", level=2)).to_have_text(found)
    await page.get_by_role("searchbox").fill("attic")
    await expect(page.get_by_text("No sensor or metric matches “attic”")).to_be_visible()


async def test_a_long_card_unfolds(page, report):
    report("inverter", {f"string {n}": n for n in range(20)})
    await expect(page.get_by_role("term")).to_have_count(6)
    await page.get_by_role("button", name="Show all 20 metrics").press("Enter")
    await expect(page.get_by_role("term")).to_have_count(20)


async def test_thousands_of_sensors_are_drawn_only_as_they_are_reached(server, page):
    server.call(
        server.token(), "reportReadings", [{"sensorId": f"room-{n}", "value": n} for n in range(2000)]
    )
    await expect(page.get_by_text("2,000 sensors")).to_be_visible()
    drawn = await page.locator("article").count()
    assert 0 < drawn < 200

    await page.keyboard.press("End")
    await expect(page.locator("article").nth(drawn)).to_have_attribute("aria-label", f"room-{drawn}")
    await page.get_by_role("searchbox").fill("room-1999")
    await expect(page.get_by_role("definition")).to_have_text(["1,999"])


async def test_long_names_do_not_widen_a_phones_page(page, report):
    await page.set_viewport_size({"width": 320, "height": 640})
    report("s" * 500, {"m" * 500: "v" * 250, "number": 123456789.5}, unit="u" * 32)
    await expect(page.get_by_role("article")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") <= 320
