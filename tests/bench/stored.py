"""Load on the gateway, which counts only if every acknowledged reading is in the `readings` view."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

from gateway.times import now_ms
from tests.bench.harness import CheckFailed, cpu_seconds, over_websocket, written_bytes


def checked_load(bench, server, mode, **shape):
    """Figures of one run. The gateway is killed first, so that it cannot store anything late."""
    target = over_websocket(server, mode)
    since, cpu, written = now_ms(), cpu_seconds(server), written_bytes(server)
    result = bench.load(mode, target, **shape)
    cpu, written = cpu_seconds(server) - cpu, written_bytes(server) - written
    server.kill()
    readings = check_stored(server, result, since, shape.get("sensors", 1))
    return {
        "per_s": result["per_s"],
        "p50_ms": result["p50_ms"],
        "p99_ms": result["p99_ms"],
        "cpu_us": cpu / result["completed"] * 1e6,
        "written": written / readings,
    }


def check_stored(server, result, since=0, sensors=1):
    """Each series must hold exactly the values that were acknowledged. Gives how many there are in all."""
    query = "SELECT sensor_id, metric, value FROM readings_by_chunk WHERE chunk_end >= ?1 AND ts >= ?1"
    stored, total = defaultdict(list), 0
    with closing(sqlite3.connect(f"{server.file().as_uri()}?mode=ro", uri=True)) as file:
        for sensor_id, metric, value in file.execute(query, (since,)):
            stored[sensor_id, metric].append(value)
    for sensor_id, metric, values in _acknowledged(result, sensors):
        if stored[sensor_id, metric] != values:  # nearly always they are in order, which is quick to see
            _check_in_any_order(f"{sensor_id} {metric}", Counter(stored[sensor_id, metric]), Counter(values))
        total += len(values)
    if not total:
        raise CheckFailed("nothing was acknowledged")
    return total


def _check_in_any_order(name, stored, sent):
    if stored != sent:
        raise CheckFailed(
            f"{name}: {(sent - stored).total()} of {sent.total()} acknowledged readings are missing, "
            f"and {(stored - sent).total()} were never sent"
        )


def _acknowledged(result, sensors):
    """What `send_next` in mqttload.c sent, by series."""
    for device, count in enumerate(result["acknowledged"]):
        for turn in range(sensors):
            numbers = range(turn, count, sensors)
            temperatures = [(2000 + (number * 7 + device) % 500) / 100 for number in numbers]
            if result["mode"] == "rpc":
                yield f"d{device}", "value", temperatures
            else:
                sensor_id = f"load/d{device + result['conns'] * turn}"
                yield sensor_id, "temperature", temperatures
                yield sensor_id, "seq", list(numbers)
