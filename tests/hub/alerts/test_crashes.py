"""A real process, on real time."""

from functools import partial

from gateway.testing.waiting import wait_until


def test_an_alert_arrives_through_an_outage_and_kill_9(serve, start_webhook):
    webhook, server = start_webhook(), serve(env={"GATEWAY_LOG_LEVEL": "debug"})
    call = partial(server.call, server.token())
    call("setDestination", "hook", webhook.url)
    call("setAlertRule", name="hot", sensor="a", condition="above", threshold=30, notify=["hook"])
    webhook.stop()

    call("reportReading", "a", 31)
    server.kill()
    server.start()
    assert [alert["value"] for alert in call("listAlerts")] == [31]
    call("reportReading", "a", 32)
    wait_until(lambda: call("listDestinations")[0]["error"] == "The connection to the service failed")
    call("reportReading", "a", 20)
    server.kill()

    server.start()
    webhook.start()
    wait_until(lambda: [d["status"] for d in call("listDeliveries")] == ["delivered"] * 2)
    assert webhook.titles == ["Alert: hot", "Resolved: hot"]
    assert [event["event"] for event in call("getAlertHistory")] == ["resolved", "fired"]
    assert server.events("notification_delayed")
    assert webhook.SECRET not in server.log and f":{webhook.port}" not in server.log


def test_a_hold_that_kill_9_interrupts_fires_once_with_no_client_and_publishes(serve):
    server = serve()
    call = partial(server.call, server.token(), hub="shed")
    action = {"topic": "siren/level", "payload": "7"}
    call(
        "setAlertRule", name="hot", sensor="a", condition="above", threshold=30, holdSeconds=1, onFire=action
    )
    call("reportReading", "a", 31)
    server.kill()
    server.start()
    wait_until(lambda: ("siren", "level", 7) in server.readings("shed"))
    server.kill()
    server.start()
    assert [event["event"] for event in call("getAlertHistory")] == ["fired"]
    assert server.readings("shed") == [("a", "value", 31), ("siren", "level", 7)]


def test_a_shared_switch_stays_on_for_an_alert_from_before_kill_9(serve):
    server = serve()
    call = partial(server.call, server.token())
    on, off = ({"topic": "fan/speed", "payload": speed} for speed in "30")
    call(
        "setAlertRule", name="hot", sensor="zone/+", condition="above", threshold=30, onFire=on, onResolve=off
    )
    call("reportReading", "zone/north", 31)
    server.kill()
    server.start()
    for sensor_id, value in [("zone/south", 31), ("zone/south", 20), ("zone/north", 20)]:
        call("reportReading", sensor_id, value)
    wait_until(lambda: not server.rows("SELECT * FROM agent_tasks"))
    assert sorted(value for sensor_id, _, value in server.readings() if sensor_id == "fan") == [0, 3, 3]


def test_a_total_that_is_crossed_just_before_kill_9_fires_once(serve):
    server = serve()
    call = partial(server.call, server.token())
    call("setAlertRule", name="much", sensor="a", condition="total", threshold=10, period="year")
    for value in (100, 105, 111):
        call("reportReadings", [{"sensorId": "a", "value": value, "unit": "kWh"}])
    for _ in range(2):
        server.kill()
        server.start()
        wait_until(lambda: call("listAlerts"))
    assert [(event["event"], event["value"]) for event in call("getAlertHistory")] == [("fired", 11)]
