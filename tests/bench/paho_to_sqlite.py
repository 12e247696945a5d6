"""The script that people put behind a broker, at its best: `paho_to_sqlite.py PORT FILE`.

It subscribes at QoS 0, so it answers nothing, and appends to a table with no index, 5,000 rows a commit.
"""

import json
import signal
import sqlite3
import sys
import time

from paho.mqtt.client import CallbackAPIVersion, Client

BATCH_ROWS = 5_000


def main(port, path):
    file = sqlite3.connect(path, check_same_thread=False)
    file.executescript(
        """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
           CREATE TABLE readings (sensor_id, metric, value, ts)"""
    )
    rows = []

    def commit():
        with file:
            file.executemany("INSERT INTO readings VALUES (?, ?, ?, ?)", rows)
        rows.clear()

    def on_message(_client, _userdata, message):
        topic, now = message.topic, int(time.time() * 1000)
        for metric, value in json.loads(message.payload).items():
            rows.append((topic, metric, value, now))
        if len(rows) >= BATCH_ROWS:
            commit()

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("load/#")
    client.on_subscribe = lambda *_: print("subscribed", flush=True)
    client.on_message = on_message
    client.connect("127.0.0.1", port)
    stops = []
    signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    client.loop_start()
    while not stops:
        time.sleep(0.05)
    client.disconnect()
    client.loop_stop()
    commit()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
