"""A rise or a fall within some time."""

import pytest


async def change(hub, condition="rises", **more):
    await hub.rule(condition=condition, threshold=5, withinSeconds=600, **more)


async def send(hub, *values, every=60, unit="°C"):
    for value in values:
        await hub.wait(every - 1)
        await hub.report(value, unit=unit)
        await hub.wait(1)


@pytest.mark.parametrize(
    ("condition", "values", "every", "message"),
    [
        ("rises", [20, 18, 21, 23, 23.5], 60, "value has risen by 5.5 °C within 10 min, more than 5 °C"),
        ("falls", [20, 22, "error", 16], 60, "value has fallen by 6 °C within 10 min, more than 5 °C"),
        ("rises", [20, 10, 0], 60, None),
        ("rises", [20 + n * 0.49 for n in range(25)], 61, None),
        ("rises", [20, 26, 32], 1_200, None),
        ("rises", [20, 40], 1_200, "value has risen by 10 °C within 10 min, more than 5 °C"),
    ],
)
async def test_only_a_change_that_is_fast_enough_fires(hub, condition, values, every, message):
    await change(hub, condition)
    await send(hub, *values, every=every)
    assert await hub.messages() == ([message] if message else [])


async def test_it_resolves_as_the_change_ages_also_in_a_sleeping_hub(hub):
    await change(hub)
    await send(hub, 20, 26)
    await hub.sleep(500)
    assert await hub.events() == ["fired"]
    await hub.sleep(100)
    assert hub.gateway.rows("SELECT count(*) FROM alerts_firing") == [(0,)]


@pytest.mark.parametrize("pause", ["restart", "sleep"])
async def test_earlier_readings_count_after_a_pause(hub, pause):
    await change(hub)
    await send(hub, 20, 23)
    await (hub.restart(down_for=60) if pause == "restart" else hub.sleep(60))
    await send(hub, 26)
    assert await hub.firing() == ["a"]


@pytest.mark.parametrize(("values", "events"), [((30, 20), ["fired", "resolved"]), ((21, 10), [])])
async def test_a_spike_between_two_checks_counts_and_a_dip_is_no_rise(hub, values, events):
    await change(hub)
    await send(hub, 20)
    await hub.report(*values, unit="°C")
    await hub.wait(1)
    assert await hub.events() == events


@pytest.mark.parametrize("condition", ["rises", "falls"])
async def test_a_counter_that_glitches_or_resets_has_not_changed_fast(hub, condition):
    await change(hub, condition)
    await send(hub, 5_000, 5_000.5, 0, 5_001, 5_001.5, 0.2, 1, unit="kWh")
    assert await hub.events() == []
    await send(hub, 5, unit="kWh")
    assert await hub.events() == ["fired"] * (condition == "rises")


async def test_a_hold_needs_the_change_to_last(hub):
    await change(hub, holdSeconds=120)
    await send(hub, 20, 26, 20, 20, 27, 27)
    assert await hub.events() == []
    await hub.wait(61)
    assert await hub.events() == ["fired"]
