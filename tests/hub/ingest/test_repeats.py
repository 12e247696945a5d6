"""A repeat is a message delivered again, and not an equal value."""

import json
import time

NOW = int(time.time())


async def test_a_door_that_opens_twice_in_a_second_is_open(hub):
    hub.call("setAlertRule", name="Open", sensor="door", metric="open", condition="equals", threshold=1)
    door = await hub.device()
    for state in (1, 0, 1):
        await door.report("door", {"ts": NOW, "open": state})
    assert (hub.values("door", "open"), hub.latest("door", "open")) == ([1, 0, 1], 1)
    assert hub.alert_events() == ["fired", "resolved", "fired"]


async def test_a_crash_within_that_second_loses_and_doubles_nothing(hub):
    for state in (1, 0, 0, 1, 0):
        await (await hub.device()).report("door", {"ts": NOW, "open": state, "shut": 1 - state}, dup=True)
        hub.crash()
        assert hub.latest("door", "open") == state
    assert hub.values("door", "open") == [1, 0, 1, 0]


async def test_packets_that_are_sent_again_are_stored_once(hub):
    door = await hub.device()
    for dup in (False, True):
        for packet_id, state in enumerate((1, 0, 1, 0), 1):
            await door.report("door", {"ts": NOW, "open": state}, packet_id=packet_id, dup=dup)
    await door.report("door", {"ts": NOW, "open": 1}, packet_id=2, dup=True)  # its first try was lost
    assert hub.values("door", "open") == [1, 0, 1, 0, 1]


async def test_equal_pulses_in_one_message_all_count_and_once(hub):
    gauge, pulses = await hub.device(), [{"ts": NOW - 9, "rain": 0.2}] * 100
    for message in (pulses, pulses, {"ts": NOW, "rain": 0.2}, pulses):
        await gauge.report("gauge", message)
    hub.crash()
    await (await hub.device()).report("gauge", pulses)
    assert hub.values("gauge", "rain") == [0.2] * 101


async def test_so_do_those_in_one_call(hub):
    for _ in range(2):
        hub.call("reportReadings", [{"sensorId": "gauge", "value": 0.2, "ts": NOW}] * 100)
    assert hub.count() == 100


async def test_a_message_that_differs_in_one_value_is_new_in_all(hub):
    gauge = await hub.device()
    for number in (1, 2, 2, 3):
        await gauge.report("gauge", {"ts": NOW, "rain": 0.2, "number": number})
    assert hub.values("gauge", "rain") == [0.2] * 3


async def test_windows_that_overlap_store_each_row_once(hub):
    rows = [{"ts": NOW - 9 + n // 3, "open": n % 2} for n in range(9)]
    logger = await hub.device()
    for end in (4, 5, 6, 9, 9):
        await logger.report("door", rows[:end])
    assert hub.values("door", "open") == [row["open"] for row in rows]


async def test_a_late_backlog_keeps_its_sequence_and_leaves_the_latest(hub):
    door = await hub.device()
    await door.report("door", {"ts": NOW, "open": 0})
    for _ in range(2):
        for ts, state in [(NOW - 900, 1), (NOW - 900, 0), (NOW - 900, 1), (NOW - 800, 1)]:
            await door.report("door", {"ts": ts, "open": state})
    assert (hub.values("door", "open"), hub.latest("door", "open")) == ([1, 0, 1, 1, 0], 0)


async def test_a_clock_that_has_stopped_loses_nothing(hub):
    meter, values = await hub.device(), [n % 1100 for n in range(2500)]
    for value in values:
        await meter.send_publish("meter", json.dumps({"ts": NOW, "n": value}))
    await meter.report("meter", {"ts": NOW, "n": 0})
    assert hub.values("meter", "n") == [*values, 0]


async def test_a_report_that_is_heard_again_with_another_signal_counts_once(hub):
    gauge = await hub.device()
    for rssi in (-70, -72, -72, -75):
        await gauge.report("gauge", {"ts": NOW, "rain": 2.5, "wifi": {"rssi": rssi}})
    assert (hub.values("gauge", "rain"), hub.values("gauge", "wifi.rssi")) == ([2.5], [-70, -72, -75])


async def test_equal_pulses_count_after_times_that_only_advanced(hub):
    gauge = await hub.device()
    for seconds_ago in ([9], [8, 7], [6, 6], [6, 6]):
        await gauge.report("gauge", [{"ts": NOW - ago, "rain": 0.2} for ago in seconds_ago])
    assert hub.values("gauge", "rain") == [0.2] * 5
