from pathlib import Path

from playwright.async_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
NOTHING = {"servers": {}, "tools": [], "prompts": [], "resources": []}
TWO_SERVERS = {
    "servers": {
        "a": {"name": "weather", "server_url": "https://weather.example/mcp", "state": "ready"},
        "b": {"name": MARKUP, "server_url": "https://b.example/mcp", "state": "failed", "error": "Timed out"},
    },
    "tools": [
        {
            "serverId": "a",
            "name": "forecast",
            "description": MARKUP,
            "inputSchema": {"type": "object", "properties": {"place": {}, "days": {}}, "required": ["place"]},
        }
    ],
    "prompts": [],
    "resources": [{"serverId": "a", "name": "stations", "uri": "memo://stations"}],
}


async def test_servers_and_their_tools_follow_the_broadcast(serve, visit, check_accessibility):
    server = serve("--agents", Path(__file__).with_name("announcing_hub.py"))
    page = await visit(f"{server.url}/?view=mcp&token={server.token('viewer')}")
    empty = page.get_by_role("heading", name="No MCP servers")
    await expect(empty).to_be_visible()
    await expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)

    server.call(server.token(), "announce", TWO_SERVERS)
    weather, failed = (page.get_by_role("article", name=name) for name in ("weather", MARKUP))
    await expect(weather).to_contain_text("Ready")
    await weather.get_by_text("1 resource").click()
    await expect(weather.get_by_role("term")).to_have_text(["forecast(place, days?)", "stations"])
    await expect(weather.get_by_role("definition")).to_have_text([MARKUP, "memo://stations"])
    await expect(failed).to_contain_text("Timed out")
    await expect(failed.get_by_role("term")).to_have_count(0)
    await check_accessibility(page)

    server.call(server.token(), "announce", NOTHING)
    await expect(empty).to_be_visible()
