"""An assistant that knows only what the owner calls a sensor."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.mcp_server.assistant import over_http

ZONE = "Asia/Kathmandu"


@pytest.fixture
async def last_month(gateway):
    """Its first day and its days. The heat pump drew a steady 500 W, and its meter was reset."""
    end = datetime.now(ZoneInfo(ZONE)).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    start = (end - timedelta(1)).replace(day=1)
    days, first = (end - start).days, int(start.timestamp()) * 1000
    records = [
        {"sensorId": "shelly/a1", "metric": metric, "ts": first + n * 3_600_000, "value": value, "unit": unit}
        for n in range(days * 24 + 1)
        for metric, value, unit in [
            ("energy", (900 + n if n < 99 else n - 98) / 2, "kWh"),
            ("power", 500, "W"),
        ]
    ]
    await gateway.call("importReadings", records)
    await gateway.call("setTimezone", ZONE)
    await gateway.call("declareSensor", "shelly/a1", "Heat pump", {"room": "Cellar"})
    await gateway.call("setTariff", "shelly/a1", "energy", {"currency": "€", "rates": [{"price": 0.25}]})
    return start.date(), days


async def test_use_and_cost_take_one_call(gateway, last_month):
    start, days = last_month
    async with over_http(gateway, gateway.token("viewer")) as assistant:
        meter, power = await assistant.call("getReport", sensor="heat pump", during="last month")
        assert meter["total"] == {"period": "total", "coverage": 1, "amount": 12 * days, "cost": 3 * days}
        assert (meter["amountUnit"], meter["currency"], meter["start"]) == (
            "kWh",
            "€",
            f"{start} 00:00+05:45",
        )
        assert (power["total"]["amount"], power["amountUnit"]) == (12 * days, "kWh")

        for choice in (
            {"sensor": "shelly/#"},
            {"sensor": "the pump"},
            {"sensor": "heatpump"},
            {"tags": {"room": "Cellar"}},
        ):
            [daily] = await assistant.call(
                "getReport", **choice, metric="Energy", during="last month", period="day"
            )
            assert daily["periods"][0] == {"period": str(start), "coverage": 1, "amount": 12, "cost": 3}
            assert len(daily["periods"]) == days

        assert [meter, power] == await assistant.call("getReport", start="last month", end="this month")

        year = await assistant.call("getReport", sensor="heat pump", during="last 365 days", period="day")
        assert [len(each["periods"]) for each in year] == [365, 365]
        assert year[0]["periods"][0].keys() == {"period", "coverage"}


async def test_a_mistake_suggests_the_fix(gateway, last_month):
    async with over_http(gateway) as assistant:
        assert "Did you mean 'shelly/a1'?" in await assistant.error("getReport", sensor="heat pimp")
        assert "are: energy, power" in await assistant.error("getReport", sensor="heat pump", metric="kwh")
        assert "are: room=Cellar" in await assistant.error("getReport", tags={"room": "cellar"})
        assert "has not begun" in await assistant.error("getReport", during="2999")
        assert "last 7 days" in await assistant.error("getReport", during="past week")  # it could mean either
        assert "The start, 2026-11-01" in await assistant.error("getReport", start="2026-11", end="2026-02")
        assert "need a gauge" in await assistant.error("getReport", metric="energy", high=8)
