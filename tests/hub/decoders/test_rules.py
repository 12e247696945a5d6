"""The `[topics]` settings."""

import pytest

from gateway.errors import BadRequest
from gateway.settings import load_settings
from tests.hub.decoders.harness import Hub

PROBES = {"topic": "plant/+/probe/#", "sensor": "line/{1}", "metric": "t.{2}", "unit": "C"}


def test_ignored_topics_give_nothing_and_are_never_unreadable():
    hub = Hub(ignore=["cameras/#", "+/uptime"])
    assert hub.send("cameras/door", b"\xff\xd8") == hub.send("pump/uptime", "5") == []
    assert hub.readings("pump/speed", "5") == [("pump", "speed", 5)]


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ("21.5", [("line/a", "t.in.1", 21.5, "°C")]),
        ("70 F", [("line/a", "t.in.1", 70, "°F")]),
        ([1, 2], [("line/a", "t.in.1.0", 1, "°C"), ("line/a", "t.in.1.1", 2, "°C")]),
        ({"value": 1, "rssi": -60}, [("line/a", "t.in.1", 1, "°C"), ("line/a", "t.in.1.rssi", -60)]),
    ],
)
def test_a_map_names_the_sensor_and_metric(payload, expected):
    assert Hub(map=[PROBES]).readings("plant/a/probe/in/1", payload) == expected


def test_a_map_can_pick_one_key_and_keeps_the_time():
    hub = Hub(map=[{"topic": "raw", "sensor": "tank", "metric": "level", "key": "d.l", "unit": "%"}])
    payload = {"ts": 1_750_000_000, "d": {"l": 40, "x": 1}}
    assert hub.readings("raw", payload) == [("tank", "level", 40, "%")]
    assert hub.send("raw", payload)[0].time == 1_750_000_000


def test_a_map_with_no_metric_only_moves_the_sensor():
    hub = Hub(map=[{"topic": "esp/+/#", "sensor": "{1}"}])
    assert hub.readings("esp/a/data", {"t": 1}) == hub.readings("esp/a/t", "1") == [("a", "t", 1)]
    assert hub.presence("esp/a/LWT", "false") == hub.presence("esp/a/status", "offline") == {"a": False}


def test_a_command_is_read_only_if_the_map_spells_it_out():
    hub = Hub(
        map=[{"topic": "a/target/set", "sensor": "a", "metric": "target"}, {"topic": "a/#", "sensor": "a"}]
    )
    assert hub.readings("a/target/set", "20") == [("a", "target", 20)]
    assert hub.readings("a/fan/set", "1") == hub.readings("a/debug", "1") == []


async def test_a_map_in_the_settings_file_applies_to_its_hub(start_gateway, tmp_path):
    file = tmp_path / "gateway.toml"
    file.write_text('[[topics.map]]\ntopic = "t/+"\nsensor = "{1}"\nmetric = "t"\nhub = "shed"')
    gateway = await start_gateway(topics=load_settings(file).topics)
    for hub in ("default", "shed"):
        await (await gateway.mqtt(f"/agents/sensor-hub/{hub}")).publish("t/a", "1")
    assert (gateway.readings(), gateway.readings("shed")) == ([("t", "a", 1)], [("a", "t", 1)])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('ignore = ["a/#/b"]', "# must come last"),
        ('map = [{topic = "a/+", sensor = "{2}"}]', r"uses \{2\}, but 'a/\+' has 1 wildcard"),
        ('map = [{topic = "a/+", sensor = "a", metric = "{name}"}]', r"write \{1\} for the first"),
        ('map = [{topic = "a", sensor = ""}]', "sensor needs a name"),
        ('map = [{topic = "a", sensor = "a", unit = ""}]', "a unit has 1 to 32"),
        ('map = [{topic = "a", sensor = "a", hub = "a b"}]', "cannot name a hub"),
        ('ignore = ["a/#"]\nmap = [{topic = "a/+", sensor = "a"}]', "has no effect"),
    ],
)
def test_a_mistake_gives_one_line(tmp_path, settings, message):
    (file := tmp_path / "gateway.toml").write_text(f"[topics]\n{settings}")
    with pytest.raises(BadRequest, match=message) as caught:
        load_settings(file)
    assert "\n" not in str(caught.value)
