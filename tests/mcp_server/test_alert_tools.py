"""An assistant can find its way among many alerts, and sees no destination's secret."""

from tests.mcp_server.assistant import over_http


async def test_alerts_are_narrowed_and_paged(gateway):
    await gateway.call("setAlertRule", "warm", "#", "above", 20)
    await gateway.call("setAlertRule", "hot", "#", "above", 30)
    for sensor, value in [("attic", 25), ("oven", 25), ("oven", 200)]:
        await gateway.call("reportReading", sensor, value)

    async with over_http(gateway, gateway.token("viewer")) as assistant:

        async def listed(**arguments):
            return [f"{x['rule']} {x['sensorId']}" for x in await assistant.call("listAlerts", **arguments)]

        assert await listed() == ["hot oven", "warm oven", "warm attic"]
        assert await listed(rule="warm") == ["warm oven", "warm attic"]
        assert await listed(sensorId="oven") == ["hot oven", "warm oven"]
        assert await listed(rule="hot", sensorId="attic") == []
        assert await listed(limit=1, offset=1) == ["warm oven"]
        assert "'wram'" in await assistant.error("listAlerts", rule="wram")
        assert "'ovne'" in await assistant.error("listAlerts", sensorId="ovne")


async def test_destinations_are_known_by_name_only(gateway):
    await gateway.call("setDestination", "phone", "json://127.0.0.1/s3cret")
    async with over_http(gateway) as assistant:
        assert "listDestinations" not in await assistant.tools()
        rule = {"name": "hot", "sensor": "#", "condition": "above", "threshold": 30}
        error = await assistant.error("setAlertRule", **rule, notify=["mobile"])
    assert error.endswith("This hub has: phone") and "s3cret" not in error
