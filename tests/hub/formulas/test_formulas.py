"""Formulas as an owner uses them, through the hub's methods."""

import pytest

from gateway.hub.history import History
from gateway.hub.history.layout import DAY, HOUR
from gateway.testing import eventually, wait_until
from gateway.times import now_ms

MINUTE = 60_000
START = (now_ms() // DAY - 3) * DAY
A, B, TOTAL = ({"sensorId": name} for name in ("a", "b", "total"))
RESULTS = "SELECT ts, value FROM readings WHERE sensor_id = '{}' ORDER BY ts"


async def bring(gateway, sensor, pairs, unit="W"):
    records = [
        {"sensorId": sensor, "metric": "value", "ts": START + minute * MINUTE, "value": value, "unit": unit}
        for minute, value in pairs
    ]
    await gateway.call("importReadings", records)


async def settle(gateway):
    async def is_settled():
        return not any(formula["recomputing"] for formula in await gateway.call("listFormulas"))

    await eventually(is_settled)


async def results(gateway, sensor="total"):
    await settle(gateway)
    rows = await gateway.call("query", RESULTS.format(sensor))
    return [((row["ts"] - START) / MINUTE, row["value"]) for row in rows]


async def values(gateway, sensor="total"):
    return [value for _, value in await results(gateway, sensor)]


async def set_total(gateway, expression="a + b"):
    await gateway.call("setFormula", "total", "value", expression, {"a": A, "b": B}, "W")


async def refusal(gateway, method, *arguments):
    status, body = await gateway.post(method, arguments)
    assert 400 <= status < 500, body
    return str(body)


async def problem(gateway):
    await settle(gateway)
    return (await gateway.call("listFormulas"))[0]["problem"]


@pytest.fixture
async def past(gateway):
    await bring(gateway, "a", [(0, 1), (10, 2), (20, 3)])
    await bring(gateway, "b", [(5, 10), (10, 20), (25, 30)])
    await set_total(gateway)


@pytest.fixture
async def live(gateway):
    await gateway.call("reportReadings", [{**A, "value": 1}, {**B, "value": 10}])
    await set_total(gateway)
    await settle(gateway)


async def test_a_small_history_is_there_at_once(gateway, past):
    rows = await gateway.call("query", RESULTS.format("total"))
    assert [row["value"] for row in rows] == [11, 22, 23, 33]
    (total,) = await gateway.call("listSensors", "total")
    assert total["metrics"] == {"value": {"value": 33, "unit": "W", "ts": START + 25 * MINUTE}}


async def test_it_follows_late_readings_a_new_expression_and_a_calibration(gateway, past):
    await gateway.call("setFormula", "twice", "value", "2 * t", {"t": TOTAL})
    await gateway.call("reportReading", "b", 100, "value", START + 15 * MINUTE)
    assert await results(gateway) == [(5, 11), (10, 22), (15, 102), (20, 103), (25, 33)]
    await set_total(gateway, "b - a")
    assert await values(gateway, "twice") == [18, 36, 196, 194, 54]
    await gateway.call("setCalibration", "a", "value", 2)
    assert await values(gateway) == [8, 16, 96, 94, 24]


async def test_it_keeps_its_meaning_when_an_input_is_shown_in_another_unit(gateway, past):
    await gateway.call("setUnit", "a", "value", "kW")
    assert await values(gateway) == [11, 22, 23, 33]
    await gateway.call("setUnit", "a", "value", None)
    assert (await gateway.call("listFormulas"))[0]["expression"] == "a + b"


async def test_one_message_gives_one_result_which_alerts_and_other_formulas_see(gateway):
    device = await gateway.mqtt()
    await device.publish("plugs", '{"x": 1, "y": 2}', qos=1)
    x, y = ({"sensorId": "plugs", "metric": metric} for metric in "xy")
    await gateway.call("setFormula", "total", "value", "x + y", {"x": x, "y": y})
    await gateway.call("setFormula", "share", "value", "x / t", {"x": x, "t": TOTAL})
    await gateway.call("setAlertRule", "much", "total", "above", 30)
    await settle(gateway)
    watcher = await gateway.web(protocol="false")
    await watcher.send_call("watchReadings", "share")
    assert (await watcher.receive())["result"] == []

    await device.publish("plugs", '{"x": 10, "y": 30}', qos=1)
    on_disk = "SELECT value FROM readings WHERE sensor_id = 'share' ORDER BY ts"
    assert gateway.rows(on_disk) == [(1 / 3,), (0.25,)]
    assert [record["value"] for record in (await watcher.receive())["result"]] == [0.25]
    assert len(await gateway.call("listAlerts")) == 1


async def test_a_long_backlog_gets_its_results_in_steps(gateway, past, monkeypatch):
    monkeypatch.setattr("gateway.hub.formulas.live.MAX_RESULTS_AT_ONCE", 2)
    backlog = [{**A, "value": minute, "ts": START + minute * MINUTE} for minute in range(26, 30)]
    await gateway.call("reportReadings", backlog)
    assert await values(gateway) == [11, 22, 23, 33, 56, 57, 58, 59]


async def test_an_input_that_is_offline_gives_a_gap(gateway, live):
    device = await gateway.mqtt()
    await device.publish("b/status", "offline", qos=1)
    await gateway.call("reportReading", "a", 2)
    assert await values(gateway) == [11]
    assert await problem(gateway) == "The input b (b value) is offline"
    assert (await gateway.call("listSensors", "total"))[0]["presence"] == "offline"

    await gateway.hibernate()
    await gateway.call("reportReading", "b", 20)
    assert (await values(gateway), await problem(gateway)) == ([11, 22], None)


async def test_a_gap_counts_for_nothing_in_statistics(gateway):
    await bring(gateway, "a", [(minute, 100) for minute in range(240)])
    await bring(gateway, "b", [(minute, 20) for minute in [*range(60), *range(180, 240)]])
    await set_total(gateway)
    (answer,) = await gateway.call("getStatistics", [TOTAL], START, START + 4 * HOUR, "all")
    assert (answer["points"][0]["integral"], answer["points"][0]["coverage"]) == pytest.approx((240, 0.5))

    await gateway.call("setKind", "b", "value", "state")
    await gateway.hibernate()
    assert len(await results(gateway)) == 240


async def test_a_division_by_zero_is_a_gap_and_stops_nothing(gateway, live):
    await set_total(gateway, "a / b")
    await gateway.call("reportReading", "b", 0)
    await gateway.hibernate()
    assert await problem(gateway) == "Division by zero"
    await gateway.call("reportReading", "b", 4)
    assert (await values(gateway), await problem(gateway)) == ([0.1, 0.25], None)


async def test_mistakes_are_refused_and_change_nothing(gateway, past):
    await gateway.call("setFormula", "twice", "value", "2 * t", {"t": TOTAL})
    for arguments, message in [
        (("total", "value", "a + c", {"a": A}), "no input 'c'"),
        (("total", "value", "a", {"a": {"sensorId": "z"}}), "no metric 'value'"),
        (("total", "value", "t", {"t": {"sensorId": "twice"}}), "cycle: total value → twice value → total"),
        (("new", "value", "t", {"t": {"sensorId": "new"}}), "cycle"),
        (("a", "value", "b", {"b": B}), "already reports"),
        (("new", "value", "1", {"a b": A}), "cannot name an input"),
    ]:
        assert message in await refusal(gateway, "setFormula", *arguments)
    assert "twice value uses this one" in await refusal(gateway, "deleteFormula", "total", "value")
    assert await values(gateway) == [11, 22, 23, 33]
    await gateway.call("deleteFormula", "twice", "value")
    assert [sensor["sensorId"] for sensor in await gateway.call("listSensors")] == ["a", "b", "total"]


async def test_nothing_else_can_write_its_series(gateway, live):
    assert "is a formula's" in await refusal(gateway, "reportReading", "total", 5)
    await (await gateway.mqtt()).publish("total", '{"value": 5, "other": 1}', qos=1)
    assert (
        "a formula's, so it cannot be given value = 5" in (await gateway.call("listUnreadable"))[0]["reason"]
    )
    assert await values(gateway) == [11, 1]


async def test_an_import_leaves_its_results_to_it(gateway, past):
    """As of another hub's whole export."""
    records = [{**name, "metric": "value", "value": 5, "ts": START + 30 * MINUTE} for name in (A, TOTAL)]
    outcome = await gateway.call("importReadings", records)
    assert (outcome["new"], outcome["computed"]) == (1, 1)
    assert await values(gateway) == [11, 22, 23, 33, 35]


async def test_readings_that_come_while_it_is_worked_out_leave_no_false_gap(gateway, monkeypatch):
    """The step finds both inputs silent from minute 10. They report meanwhile, and end in a failure."""
    for sensor in "ab":
        await bring(gateway, sensor, [(0, 1)])
        await gateway.call("setSilentAfter", sensor, 600)
    packer = (await gateway.agent()).get_feature(History).packer
    commit = packer.commit

    async def report_and_commit(statements):
        if any("gateway_outages" in statement[0] for statement in statements):
            monkeypatch.undo()
            for minute, value in ((8, 1), (15, 0)):
                readings = [{**name, "ts": START + minute * MINUTE, "value": value} for name in (A, B)]
                await gateway.call("reportReadings", readings)
        await commit(statements)

    monkeypatch.setattr(packer, "commit", report_and_commit)
    await set_total(gateway, "a / b")
    assert await values(gateway) == [1, 1]
    (found,) = await gateway.call("getStatistics", TOTAL, START, START + HOUR, "all")
    assert found["points"][0]["coverage"] == 0.25


async def daily_increases(gateway, series):
    await settle(gateway)
    (found,) = await gateway.call("getStatistics", series, START, START + 2 * DAY, "day", "UTC")
    return pytest.approx([point["increase"] for point in found["points"]])


@pytest.mark.parametrize(
    ("expression", "increase"),
    [("a + b", 40), ("b - a * 2", -32), ("round((a + b) / 4 + 7, 2)", 10), ("0.5 * a", 12)],
)
async def test_a_sum_of_counters_grows_as_they_do(gateway, expression, increase):
    """One has a glitch, and the other starts again each midnight."""
    await bring(gateway, "a", [(n * 60, 0 if n == 30 else 5000 + n) for n in range(49)], "kWh")
    await bring(gateway, "b", [(n * 60, min(n % 24, 16)) for n in range(49)], "kWh")
    await gateway.call("setFormula", "total", "value", expression, {"a": A, "b": B}, "kWh")
    assert await daily_increases(gateway, TOTAL) == [increase] * 2

    await gateway.call("setFormula", "more", "value", "t + b", {"t": TOTAL, "b": B}, "kWh")
    await gateway.call("setUnit", "total", "value", "Wh")
    assert await daily_increases(gateway, TOTAL) == [increase * 1000] * 2
    assert await daily_increases(gateway, {"sensorId": "more"}) == [increase + 16] * 2


async def test_it_keeps_its_history_while_an_input_is_deleted(gateway, live):
    await gateway.call("deleteSensor", "b")
    await gateway.call("reportReading", "a", 2)
    assert (await values(gateway), await problem(gateway)) == ([11], "The input b (b value) has been deleted")
    await gateway.call("reportReading", "b", 20)
    assert (await values(gateway))[-1] == 22


async def test_it_follows_a_deleted_range_and_its_undo(gateway, past):
    spike = await gateway.call("deleteReadings", "b", "value", START + 10 * MINUTE, START + 11 * MINUTE)
    assert await values(gateway) == [11, 12, 13, 33]
    await gateway.call("undoDeletion", spike["id"])
    assert await values(gateway) == [11, 22, 23, 33]
    assert "is a formula's" in await refusal(gateway, "deleteReadings", "total", "value", 0, START + DAY)


async def test_a_deleted_formula_comes_back_with_an_undo(gateway, past):
    deletion = await gateway.call("deleteMetric", "total", "value")
    assert await gateway.call("listFormulas") == []
    await bring(gateway, "a", [(22, 4)])
    await gateway.call("undoDeletion", deletion["id"])
    assert await values(gateway) == [11, 22, 23, 24, 34]


async def test_it_follows_renames_and_merges(gateway, past):
    await gateway.call("renameSensor", "a", "attic")
    await gateway.call("renameSensor", "total", "house")
    await bring(gateway, "new", [(30, 0.04)], "kW")
    await gateway.call("renameSensor", "b", "new")
    await gateway.hibernate()
    await bring(gateway, "a", [(31, 5)])
    assert await values(gateway, "house") == [11, 22, 23, 33, 43, 45]
    assert "cannot be merged" in await refusal(gateway, "renameSensor", "house", "attic")


async def test_it_uses_the_rollups_of_what_retention_has_taken(gateway):
    await bring(gateway, "a", [(minute, minute % 5) for minute in range(61)])
    await bring(gateway, "b", [(minute, 10) for minute in range(61)])
    await set_total(gateway)
    history = (await gateway.agent()).get_feature(History)
    await history.janitor.seal([1, 2, 3], 0, START + HOUR)
    await set_total(gateway, "a * b")
    (answer,) = await gateway.call("getStatistics", [TOTAL], START, START + HOUR, "all")
    assert (answer["points"][0]["average"], answer["points"][0]["coverage"]) == pytest.approx((20, 1))


async def test_a_preview_saves_nothing(gateway, past):
    preview = await gateway.call("previewFormula", "b / (a - 2)", {"a": A, "b": B})
    assert [point["value"] for point in preview["points"]] == [-10, 20, 30]
    assert preview["failures"] == {"Division by zero": 1}
    assert preview["gaps"][-1] == [START + 10 * MINUTE, START + 20 * MINUTE]
    assert len(await gateway.call("listFormulas")) == 1


def test_recomputing_goes_on_after_a_kill(serve):
    server = serve()
    admin, count = server.token("admin"), 10_000
    server.call(admin, "reportReading", "a", 0, "value", START - 1000)
    server.call(admin, "setFormula", "total", "value", "a + 1", {"a": A})
    for batch in range(6):
        numbers = range(batch * count, (batch + 1) * count)
        records = [{**A, "metric": "value", "ts": START + n * 1000, "value": n} for n in numbers]
        server.call(admin, "importReadings", records)
    server.kill()
    server.start()
    wait_until(lambda: not server.call(admin, "listFormulas")[0]["recomputing"])
    sums = "SELECT count(*) AS n, sum(value) AS total FROM readings WHERE sensor_id IN ('{}')"
    (given,), (worked_out,) = (server.call(admin, "query", sums.format(name)) for name in ("a", "total"))
    assert worked_out == {"n": 6 * count + 1, "total": given["total"] + given["n"]}
