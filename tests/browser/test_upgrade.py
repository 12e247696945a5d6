"""Where an owner sees how far the upgrade of a hub's history is."""

import re
import sqlite3
from contextlib import closing

from playwright.async_api import expect

from tests.support.history import wait_for_upgrade
from tests.support.processes import run_gateway

# The upgrade is real, but once it has made progress it waits for as long as a file exists.
HELD = """
import asyncio
from pathlib import Path

from gateway.agents import Agent
from gateway.hub.history.upkeep.upgrade import Upgrade

upgrade_page = Upgrade._upgrade_page

async def held(self, waiting):
    while self.percent and Path({hold!r}).exists():
        await asyncio.sleep(0.01)
    return await upgrade_page(self, waiting)

Upgrade._upgrade_page = held

class Other(Agent):
    pass
"""


async def test_an_upgrade_shows_its_progress_until_it_ends(serve, visit, tmp_path, check_accessibility):
    hold, agents = tmp_path / "hold", tmp_path / "held.py"
    agents.write_text(HELD.format(hold=str(hold)))
    hold.touch()
    server = serve("--agents", str(agents))
    admin = server.token()
    for sensor in ("attic", "cellar", "kitchen"):
        readings = [{"sensorId": sensor, "value": 20, "ts": 1_700_000_000_000 + n} for n in range(8_000)]
        server.call(admin, "reportReadings", readings)
    server.call(admin, "reportReading", "shed", 1, hub="garden")
    server.stop()
    with closing(sqlite3.connect(server.file())) as file, file:
        file.execute("INSERT INTO gateway_series_to_upgrade (id) SELECT id FROM series")
    server.start()

    page = await visit(f"{server.url}/?hub=default&token={server.token('viewer')}")
    line = page.get_by_text(re.compile(r"The hub “default” is upgrading its history: [1-9]\d?% done"))
    await expect(line).to_be_visible()
    await check_accessibility(page)
    status = run_gateway("status", "--data", server.data, check=True).stdout
    assert re.search(r"The hub default is upgrading its history: [1-9]\d?% done", status)
    for token, answer in {
        server.token("viewer", hub="garden"): {"upgrades": []},
        server.token("device"): {"error": "This is not for devices"},
    }.items():
        headers = {"Authorization": f"Bearer {token}"}
        stranger = await visit("about:blank")
        assert await (await stranger.request.get(f"{server.url}/upgrades", headers=headers)).json() == answer

    hold.unlink()
    wait_for_upgrade(server)
    await expect(line).to_be_hidden()
    assert "upgrading" not in run_gateway("status", "--data", server.data, check=True).stdout
