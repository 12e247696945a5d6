import subprocess
import sys
from pathlib import Path

import pytest

from tests.bench.harness import Bench, CheckFailed, over_websocket
from tests.bench.stored import check_stored
from tests.support.programs import require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the load generator needs Linux")


def test_a_quick_ingest_section_measures_the_gateway_and_every_peer(tmp_path):
    require("cc"), require("mosquitto")
    command = [sys.executable, "-m", "tests.bench", "ingest", "--quick", "--folder", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])

    assert done.returncode == 0, done.stdout + done.stderr
    for name, tables in [("**Gateway**", 3), ("Mosquitto 2", 2), ("Mosquitto and", 2), ("amqtt", 2)]:
        rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith(f"| {name}")]
        assert len(rows) == tables and all(int(row[1].replace(",", "")) > 0 for row in rows)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("mode", "readings_per_message"), [("ingest", 2), ("rpc", 1)])
def test_the_check_fails_when_one_acknowledged_reading_is_missing(tmp_path, mode, readings_per_message):
    bench = Bench(tmp_path, is_quick=True)
    with bench.gateway() as server:
        result = bench.load(mode, over_websocket(server, mode), conns=2)
        server.kill()
        assert check_stored(server, result) == result["completed"] * readings_per_message

        result["acknowledged"][0] += 1
        with pytest.raises(CheckFailed, match=r": 1 of \d+ acknowledged readings are missing"):
            check_stored(server, result)
