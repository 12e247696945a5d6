"""What the npm package `agents`' own `AgentClient` sees. The scenarios are in agent_client.js."""

import json
import subprocess

import pytest

from gateway.testing.waiting import PATIENCE


@pytest.fixture(scope="module")
def seen(server, node):
    tokens = {"admin": server.token("admin"), "viewer": server.token("viewer"), "device": server.device}
    command = node("agent_client.js", json.dumps({"host": f"127.0.0.1:{server.port}", **tokens}))
    return json.loads(subprocess.check_output(command, timeout=3 * PATIENCE))


def counts(states):
    return [state["count"] for state in states]


def test_it_is_ready_with_its_identity_and_the_state(seen):
    identity = {"identified": True, "agent": "tally-counter", "name": "Room-1"}
    assert seen["ready"] == {**identity, "state": {"count": 0}}


def test_state_travels_both_ways_and_a_write_is_not_echoed(seen):
    assert counts(seen["state"]["writer"]) == [0, 6]
    assert counts(seen["state"]["watcher"]) == [0, 5, 6]
    assert seen["state"]["later"] == {"count": 6}


def test_calls_resolve_or_reject(seen):
    calls = seen["calls"]
    assert calls["add"] == {"result": 2}
    assert calls["nothing"] == {}, "undefined, not null"
    assert calls["unknown"] == {"error": "Method nope does not exist"}
    assert calls["mistyped"]["error"].startswith("Invalid arguments for add(amount)")
    assert calls["vetoed"] == {"error": "A count is never negative"}


def test_streams_that_overlap_each_get_their_chunks_and_their_end(seen):
    assert seen["streams"] == [
        {"chunks": [1, 2, 3], "result": "finished"},
        {"chunks": [1, 2], "error": "Lost count"},
    ]


def test_a_refused_write_is_reported_and_changes_nothing(seen):
    readonly = "Connection is readonly"
    assert seen["refusals"] == {
        "frames": {"readonly": [readonly], "viewer": [readonly], "invalid": ["State update rejected"]},
        "call": {"error": readonly},
        "state": {"count": 0},
    }


def test_a_sensor_gets_only_replies_while_a_dashboard_sees_its_reading(server, seen):
    assert seen["sensor"] == {"results": [{"accepted": 1}] * 2, "frames": [["rpc", "rpc"]] * 2, "shown": 21.5}
    assert server.stored("node-probe") == [("door", 1, None), ("temperature", 21.5, "°C")]
