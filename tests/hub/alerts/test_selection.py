"""Which sensors a rule covers, as they are tagged, declared, renamed and merged."""

import pytest

KITCHEN = {"room": "Kitchen"}


async def test_a_rule_follows_tags(hub):
    for sensor in "abc":
        await hub.report(31, sensor=sensor)
    await hub.call("setTags", "a", KITCHEN | {"floor": "1"})
    await hub.rule(sensor="#", tags=KITCHEN)
    assert await hub.firing() == ["a"]
    await hub.report(32, sensor="b")
    await hub.restart()
    await hub.call("setTags", "b", KITCHEN)
    await hub.call("setTags", "a", {"room": "Hall"})
    await hub.report(40)
    assert await hub.firing() == ["b"]
    assert (await hub.messages())[-1] == "the sensor's tags were changed"
    await hub.report(20, sensor="b")
    assert await hub.firing() == []


@pytest.mark.parametrize("metric", [None, "value"])
@pytest.mark.parametrize("is_declared_first", [True, False])
async def test_a_declared_sensor_is_missed_if_it_never_reports(hub, metric, is_declared_first):
    steps = [
        lambda: hub.rule(
            sensor="#", tags=KITCHEN, condition="silent", threshold=None, holdSeconds=600, metric=metric
        ),
        lambda: hub.call("declareSensor", sensorId="a", tags=KITCHEN),
    ]
    for step in reversed(steps) if is_declared_first else steps:
        await step()
    await hub.sleep(599)
    assert await hub.events() == []
    await hub.sleep(2)
    await hub.restart()
    assert await hub.firing() == ["a"]
    await hub.report(1)
    assert await hub.firing() == []
    await hub.wait(601)
    assert await hub.events() == ["fired", "resolved", "fired"]
