from gateway.testing.waiting import wait_until
from gateway.times import now_ms
from tests.support.processes import run_gateway


def test_a_sensor_whose_readings_have_expired_is_still_listed(serve):
    server = serve()
    server.call(server.token(), "reportReading", "cellar", 1, "value", now_ms() - 10**9)
    server.stop()
    server.env = {"GATEWAY_RETENTION_RAW_DAYS": "1"}
    server.start()
    wait_until(lambda: not server.readings())
    server.stop()
    _, row = run_gateway("sensors", "--data", server.data).stdout.splitlines()
    assert row.split() == ["cellar", "unknown"]
