"""Rules judge calibrated values, and keep their meaning when a series is shown in another unit."""

import pytest


@pytest.mark.parametrize(("sensor", "listed"), [("a", (86, 3.6, None)), ("#", (30, 2, "°C"))])
async def test_a_limit_keeps_its_meaning(hub, sensor, listed):
    await hub.rule(sensor=sensor, hysteresis=2)
    await hub.report(20, unit="°C")
    await hub.call("setUnit", "a", "value", "°F")
    await hub.restart()
    (rule,) = await hub.call("listAlertRules")
    assert (rule["threshold"], rule["hysteresis"], rule["unit"]) == listed
    await hub.report(29, 30, 31, 29, 28, unit="°C")
    assert await hub.messages() == ["value is 87.8 °F, above 86 °F", "value is 82.4 °F"]
    await hub.report(31, unit="°C", sensor="b")
    assert await hub.firing() == ["b"] * (sensor == "#")


@pytest.mark.parametrize("sensor", ["a", "#"])
async def test_a_change_is_converted_with_no_offset(hub, sensor):
    await hub.rule(sensor=sensor, condition="rises", threshold=5, withinSeconds=600)
    await hub.report(20, unit="°C")
    await hub.call("setUnit", "a", "value", "°F")
    for value in (24, 26):
        await hub.wait(10)
        await hub.report(value, unit="°C")
    await hub.wait(1)
    assert await hub.messages() == ["value has risen by 10.8 °F within 10 min, more than 9 °F"]


@pytest.mark.parametrize("rule", [{}, {"condition": "total", "period": "year"}])
async def test_a_calibration_is_judged_at_once(hub, rule):
    await hub.rule(**rule)
    for value in (0, 20):
        await hub.report(value, unit="kWh")
        await hub.wait(1)
    for scale, firing in ((2, ["a"]), (1, [])):
        await hub.call("setCalibration", "a", "value", scale)
        await hub.wait(1)
        assert await hub.firing() == firing
