from playwright.async_api import expect

ROOMS = {"fridge": "Kitchen", "oven": "Kitchen", "lamp": "Hall"}


def furnish(server, report):
    token = server.token()
    report("shed", {"power": 1})
    for sensor_id, room in ROOMS.items():
        report(sensor_id, {"power": 1})
        server.call(token, "setTags", sensor_id, {"room": room, "constructor": "Acme"})
    return token


def tags_of(server, token):
    return {sensor["sensorId"]: sensor.get("tags") for sensor in server.call(token, "listSensors")}


async def test_the_overview_groups_by_room_or_the_tag_picked(server, page, report, check_accessibility):
    furnish(server, report)
    headings = page.locator(".cards h2")
    await expect(headings).to_have_text(["Hall", "lamp", "Kitchen", "fridge", "oven", "No room", "shed"])
    await check_accessibility(page)

    await page.get_by_role("combobox", name="Group").select_option("constructor")
    await expect(headings).to_have_text(["Acme", "fridge", "lamp", "oven", "No constructor", "shed"])
    await page.get_by_role("combobox", name="Group").select_option("No groups")
    await page.reload()
    await expect(headings).to_have_text(["fridge", "lamp", "oven", "shed"])
    await page.get_by_role("searchbox").fill("kitchen")
    await expect(headings).to_have_text(["fridge", "oven"])


async def test_of_many_groups_only_those_in_sight_are_drawn(server, page):
    token = server.token()
    server.call(token, "reportReadings", [{"sensorId": f"s{n}", "value": n} for n in range(600)])
    for room in range(30):
        ids = [f"s{n}" for n in range(room * 20, room * 20 + 20)]
        server.call(token, "editSensors", ids, {"tags": {"room": f"Room {room}"}})
    await expect(page.get_by_role("heading", name="Room 0")).to_be_visible()
    await page.reload()
    await expect(page.get_by_role("heading", name="Room 0")).to_be_visible()
    await page.evaluate("scrollTo(0, document.body.scrollHeight)")
    await expect(page.get_by_role("article", name="s599")).to_be_in_viewport()
    assert await page.locator("article").count() < 100


async def test_a_selection_is_edited_and_deleted(server, page, report, check_accessibility):
    token = furnish(server, report)
    await page.get_by_role("button", name="Select").click()
    await page.get_by_label("Select all in Kitchen").check()
    await page.get_by_label("Select lamp").check()
    await check_accessibility(page)
    await page.get_by_role("button", name="Edit").click()
    await page.get_by_role("button", name="Remove constructor").click()
    await page.get_by_role("button", name="Add a tag").click()
    await page.get_by_label("Value of tag 2").fill("Home")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("dialog")).to_contain_text("“Home” needs a name")
    await page.get_by_label("Name of tag 2").fill("site")
    await page.get_by_label("Offline").select_option("after")
    await page.get_by_label("Seconds").fill("600")
    await check_accessibility(page)
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    expected = {sensor_id: {"room": room, "site": "Home"} for sensor_id, room in ROOMS.items()}
    assert tags_of(server, token) == expected | {"shed": None}
    assert [s.get("silentAfter") for s in server.call(token, "listSensors")] == [600, 600, 600, None]

    await page.get_by_label("Select oven").uncheck()
    await page.get_by_role("button", name="Delete").click()
    await expect(page.get_by_role("dialog")).to_contain_text("fridge, lamp")
    await page.get_by_role("button", name="Delete for good").click()
    await expect(page.get_by_role("article")).to_have_count(2)
    assert list(tags_of(server, token)) == ["oven", "shed"]


async def test_a_sensors_page_shows_and_changes_its_tags(server, page, report):
    furnish(server, report)
    await page.get_by_role("link", name="lamp").click()
    await page.get_by_role("button", name="Change tags").click()
    await page.get_by_label("Value of room").fill("Kitchen")
    await page.keyboard.press("Enter")
    await page.get_by_role("link", name="room Kitchen").click()
    await expect(page.locator(".cards h2")).to_have_text(["Kitchen", "fridge", "lamp", "oven"])


async def test_a_declared_sensor_is_missed_until_it_reports(page, report, check_accessibility):
    await page.get_by_role("button", name="Declare a sensor").click()
    await page.get_by_label("Id", exact=True).fill("cellar/freezer")
    await page.get_by_label("Label").fill("Freezer")
    await page.get_by_label("Offline after").fill("1")
    await page.get_by_label("Value of room").fill("Cellar")
    await page.get_by_role("button", name="Declare", exact=True).click()
    await expect(page.get_by_role("heading", name="Cellar")).to_be_visible()
    await expect(page.get_by_role("article")).to_have_text("FreezerNo reading yetOffline")

    await page.get_by_role("link", name="Freezer").click()
    await expect(page.get_by_role("heading", name="No reading yet")).to_be_visible()
    await check_accessibility(page)
    report("cellar/freezer", {"temperature": -18})
    await expect(page.get_by_role("region", name="temperature")).to_contain_text("-18")
