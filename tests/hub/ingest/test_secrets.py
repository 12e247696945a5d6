"""Secrets go and measurements stay, live and in stored history, and the owner has the last word."""

from gateway.hub.admin.unwanted import MAX_SECRET_SERIES
from gateway.times import now_ms
from tests.hub.decoders.secret_messages import PASSWORD, PIN


def store(hub, series):
    """As an earlier version did."""
    start = now_ms() // 300_000 * 300_000 - 600_000
    readings = [
        {"sensorId": sensor_id, "metric": metric, "value": value, "ts": start + n}
        for (sensor_id, metric), values in series.items()
        for n, value in enumerate(values)
    ]
    hub.call("importReadings", readings)


def found(answer):
    return {(each["sensorId"], each["metric"]): (each["action"], each["values"]) for each in answer["found"]}


def withheld(hub):
    return [(name["sensor"], name["metric"]) for name in hub.call("listWithheldSecrets")]


def test_only_a_series_of_nothing_but_secrets_is_deleted(hub):
    ordinary = {
        ("garage/heatpump", "code"): [0, 12, 7, 0, 1001],
        ("door/motor", "code"): [0, 12, 1001],
        ("laundry", "token"): [3, 4, 5],
        ("lock", "code"): [0, 1],
    }
    mixed = {
        ("nas", "status"): ["idle", "running", f"login failed: password={PASSWORD}"],
        ("safe/entry", "pin"): [int(PIN), "cleared"],
        ("door/keypad", "code"): [5, int(PIN), 12, int(PIN) + 1],
    }
    store(hub, ordinary | mixed | {("door", "pin"): ["0042", PIN], ("node", "password"): ["a", 1]})
    preview = hub.call("deleteSecrets", dryRun=True)
    assert found(preview) == {
        ("nas", "status"): ("mask", 1),
        ("safe/entry", "pin"): ("mask", 1),
        ("door/keypad", "code"): ("mask", 2),
        ("door", "pin"): ("delete", 2),
        ("node", "password"): ("delete", 2),
    }
    assert hub.call("deleteSecrets") == preview

    for _ in ("at once", "after a crash"):
        assert {name: hub.values(*name) for name in ordinary | mixed} == ordinary | {
            ("nas", "status"): ["idle", "running", "login failed: password=***"],
            ("safe/entry", "pin"): ["***", "cleared"],
            ("door/keypad", "code"): [5, "***", 12, "***"],
        }
        assert hub.latest("door/keypad", "code") == "***" and PASSWORD not in repr(hub.call("listSensors"))
        rollups = "SELECT min, max, mean, count FROM rollups WHERE sensor_id IN ('door/keypad', 'safe/entry')"
        assert hub.call("query", rollups) == [{"min": 5, "max": 12, "mean": 8.5, "count": 2}] * 3
        assert hub.call("deleteSecrets", dryRun=True) == {"found": [], "more": 0}
        hub.crash()
    stored = b"".join(file.read_bytes() for file in hub.server.data.rglob("*.db*"))
    assert not [form for form in (PASSWORD.encode(), PIN.encode(), int(PIN).to_bytes(4)) if form in stored]


def test_what_is_spared_allowed_or_past_the_list_is_left_alone(hub):
    store(hub, {(f"node/{n}", "pin"): [1250] for n in range(MAX_SECRET_SERIES + 2)})
    hub.call("allowSeries", "node/0", "pin")
    preview = hub.call("deleteSecrets", dryRun=True)
    assert (len(preview["found"]), preview["more"]) == (MAX_SECRET_SERIES, 1)
    hub.call("deleteSecrets", spare=[{"sensorId": "node/1", "metric": "pin"}])
    left = {sensor["sensorId"] for sensor in hub.call("listSensors")}
    assert len(left) == 3 and left & {sensor_id for sensor_id, _ in found(preview)} == {"node/1"}


async def test_a_series_of_small_numbers_may_grow_but_is_no_way_in_for_a_pin(hub):
    store(hub, {("door/motor", "code"): [12, 1001], ("door/panel", "code"): [0, 7391]})
    device = await hub.device()
    for value in (950, 1250, 1300, int(PIN)):
        await device.report("ups", {"pin": value})
    for sensor_id in ("door/motor", "door/panel"):
        await device.report(sensor_id, {"code": 2002})
    assert hub.values("ups", "pin") == [950, 1250, 1300]
    assert (hub.latest("door/motor", "code"), hub.latest("door/panel", "code")) == (2002, 7391)


async def test_each_withheld_name_is_listed_once_until_the_owner_says_that_it_is_no_secret(hub):
    device = await hub.device()
    await device.report("homeassistant/text/a/config", {"stat_t": "router/guest", "mode": "password"})
    for _ in range(3):
        await device.report("crane", {"pin": 4520, "t": 1})
        await device.report("lock", {"pin_codes": {PIN: "Ann"}})
        await device.report("router/guest", PASSWORD)
        hub.call("reportReading", "node", PASSWORD, "password")
    hub.crash()
    others = [("node", "password"), ("router", "guest"), ("lock", "pin_codes.*")]
    assert withheld(hub) == [*others, ("crane", "pin")]

    hub.call("allowSeries", "crane", "pin")
    hub.crash()
    device = await hub.device()
    await device.report("crane", {"pin": 4521})
    assert withheld(hub) == others and hub.call("listAllowedSeries") == [{"sensor": "crane", "metric": "pin"}]
    assert hub.call("stopAllowingSeries", "crane", "pin")
    await device.report("crane", {"pin": 4522})
    assert hub.values("crane", "pin") == [4521]
