"""An export shows calibrated numbers, and an import of it stores what the device sent."""

import pytest

from tests.hub.ingest.conftest import Hub
from tests.support.processes import run_gateway

AS_SENT = "SELECT metric, value, unit FROM readings ORDER BY metric, ts"


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("all.csv", ",a,t,68.54,°F,,20.8,°C"),
        ("all.jsonl", '"value":68.54,"ts":1000,"unit":"°F","sentValue":20.8,"sentUnit":"°C"}'),
    ],
)
def test_a_round_trip_doubles_nothing_and_calibrates_nothing_twice(serve, tmp_path, name, line):
    hub, file = Hub(serve()), tmp_path / name
    sent = [("rh", 40, "%"), ("t", 20.8, "°C"), ("t", 1 / 3, "°C"), ("t", "error", None), ("t", 300, "K")]
    records = [
        {"sensorId": "a", "metric": metric, "value": value, "unit": unit, "ts": 1000 * n}
        for n, (metric, value, unit) in enumerate(sent)
    ]
    hub.call("importReadings", records)
    hub.call("setCalibration", "a", "t", 1, -0.5)
    hub.call("setUnit", "a", "t", "°F")
    assert run_gateway("export", "--data", hub.server.data, "--output", file).returncode == 0
    assert line in file.read_text() and "79.43" in file.read_text()
    hub.crash()
    assert hub.latest("a", "t") == 79.43
    for target in ("default", "copy"):
        result = run_gateway("import", file, "--data", hub.server.data, "--hub", target)
        assert result.returncode == 0, result.stderr
        assert hub.server.rows(AS_SENT, hub=target) == sent
