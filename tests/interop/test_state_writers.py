"""`AgentClient.setState` where it is hardest. The scenarios are in state_writers.js."""

import json
import subprocess

from gateway.limits import Limits
from gateway.testing.waiting import PATIENCE


def run(node, scenario, server):
    command = node("state_writers.js", scenario, f"127.0.0.1:{server.port}", server.token())
    return json.loads(subprocess.check_output(command, timeout=3 * PATIENCE))


def test_clients_that_write_at_once_or_are_refused_end_with_the_stored_state(node, server):
    assert run(node, "crossing", server) == [True] * 4


def test_the_state_of_a_full_hub_can_be_sent_back(node, serve):
    server = serve(env={"GATEWAY_LIMITS_SERIES": str(2 * Limits().series)})  # the last tenth is rationed
    for sensor in range(Limits().series // 5000):
        readings = [{"sensorId": f"line-{sensor}", "metric": f"point-{n}", "value": n} for n in range(5000)]
        server.call(server.token(), "reportReadings", readings)
    seen = run(node, "large", server)
    assert seen["closes"] == 0 and seen["bytes"] > Limits().packet_bytes
    assert server.rows("SELECT json FROM agent_state") == [('{"title":"Plant"}',)]
