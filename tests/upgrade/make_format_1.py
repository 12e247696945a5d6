"""How the folder `format_1` was made, by a real process of the last release that wrote that format.

    git worktree add ../released c620e69
    PYTHONPATH=../released python tests/upgrade/make_format_1.py tests/upgrade/format_1

Each database becomes SQL text. `answers.json` has the date, the tokens, and what that release answered just
before it was killed. Released data never changes: add a folder for a new format, and leave this one.
"""

import asyncio
import json
import socket
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import ClientSession

from gateway.testing import GatewayProcess, MqttClient, eventually, packets

HOUR, DAY = 3_600_000, 86_400_000
AGENTS = Path(__file__).parents[1] / "faults" / "awkward.py"
BOARDS = [{"id": "garden", "name": "Garden", "tiles": [{"kind": "button", "topic": "pump", "payload": "ON"}]}]


async def connect(server, token, client_id="", version=5, **options):
    client = await MqttClient.over_tcp(server.mqtt_port, version)
    return await client.connect(client_id, password=token, **options)


def report(server, token, sensor, metric, *readings):
    rows = [{"sensorId": sensor, "metric": metric, "ts": t, "value": v, "unit": u} for t, v, u in readings]
    server.call(token, "reportReadings", rows)


async def make_history(server, admin, now):
    old, recent = now - 40 * DAY, now - 2 * HOUR
    report(server, admin, "pond", "temperature", *((old + n * 60_000, 10 + n / 4, "°C") for n in range(12)))
    report(server, admin, "oven", "power", (old, 1500, "W"), (old + 1000, 500, "W"))
    report(server, admin, "oven", "power", (recent, 1500, "W"), (recent + HOUR, 1.5, "kW"))
    report(server, admin, "heater", "power", (recent, 850, "W"), (recent + 1000, 1.25, "kW"))
    report(server, admin, "heater", "power", (recent + 2000, 920, "W"))
    report(server, admin, "boiler", "mode", (recent, "eco", None), (recent + 1000, "comfort", None))
    report(server, admin, "tank", "level", (recent, 2**53 + 1, None), (recent + 1000, 0.1, None))

    device = await connect(server, admin)
    for name, rule in {
        "Code used": {"sensor": "front/lock", "metric": "pin_code", "condition": "above", "threshold": 9000},
        "Freezer warm": {
            "sensor": "freezer",
            "metric": "temperature",
            "condition": "above",
            "threshold": -10,
        },
    }.items():
        server.call(admin, "setAlertRule", name=name, notify=["phone"], **rule)
    for pin in ("4815162342", "7391", "9273645501"):
        await device.publish("front/lock", json.dumps({"battery": 80, "pin_code": pin}))
    await device.publish("router", '{"password": "correct-horse", "pass": "battery-staple", "clients": 4}')
    await device.publish("camera", '{"stream": "rtsp://admin:tr0ub4dor@camera/live"}')
    for line in ("cannot open ftp://backup:sw0rdfish@nas", "recording"):
        await device.publish("camera", json.dumps({"log": line}))
    await device.publish("garage", '{"open": 1, "password": "open-sesame", ')

    server.stop()  # retention settles the readings above, and takes the old ones
    server.env = {"GATEWAY_RETENTION_RAW_DAYS": "30"}
    server.start()
    await eventually(lambda: not server.rows("SELECT * FROM readings WHERE ts < ?", now - 30 * DAY))
    report(server, admin, "pond", "temperature", (recent, 18.25, "°C"))
    report(server, admin, "freezer", "temperature", (now - 1000, -20, "°C"), (now, -4.5, "°C"))
    server.call(admin, "acknowledgeAlert", "Freezer warm")
    server.call(admin, "muteAlert", "Freezer warm", None, 7 * 86_400)
    server.call(admin, "setLabel", "pond", "Garden pond")
    server.call(admin, "setUnit", "tank", "level", "L")


async def make_sessions(server, admin, device):
    """Gives the clients, which must be connected at the end."""
    sender = await connect(server, admin, "sender", clean=False, session_expiry=30 * 86_400)
    valve = await connect(server, device, "valve", 4, clean=False)
    await valve.subscribe("valve/#", qos=2)
    await sender.publish("valve/set", "released", qos=2)
    await valve.send(packets.ack(packets.PUBREC, (await valve.expect(packets.PUBLISH)).packet_id))
    await valve.expect(packets.PUBREL)
    await sender.publish("valve/set", "in flight", qos=2)
    await valve.expect(packets.PUBLISH)
    await valve.close()

    panel = await connect(server, admin, "panel", clean=False, session_expiry=30 * 86_400)
    await panel.subscribe("valve/+", qos=1, subscription_ids=[7])
    await panel.close()
    await eventually(lambda: len(server.rows("SELECT * FROM mqtt_sessions WHERE left_at")) == 2)
    await sender.publish("valve/set", "queued", user_properties=[("by", "ada")], message_expiry=7 * 86_400)
    await sender.send_publish("valve/set", "received", qos=2, packet_id=77)
    await sender.expect(packets.PUBREC)

    await sender.publish("config/mode", "eco", retain=True, content_type="text/plain")
    await sender.publish("config/blob", b"\0\xff", retain=True)
    will = {"topic": "wills/pump", "payload": "gone", "qos": 1, "retain": True}
    await (await connect(server, admin, "pump", session_expiry=60, will=will | {"will_delay": 60})).close()
    await eventually(lambda: server.rows("SELECT * FROM mqtt_wills WHERE due_at"))
    return sender, await connect(server, admin, "fan", will=will | {"topic": "wills/fan"})


async def write_boards(server, admin):
    address = f"{server.url}/agents/sensor-hub/default?token={admin}"
    async with ClientSession() as http, http.ws_connect(address) as page:
        await page.send_json({"type": "cf_agent_state", "state": {"boards": BOARDS}})
        await eventually(lambda: server.rows("SELECT * FROM agent_state WHERE json LIKE '%Garden%'"))


async def make(server, closed_port):
    now = int(time.time()) * 1000
    admin = server.token(name="ada")
    tokens = {
        "admin": admin,
        "viewer": server.token("viewer", hub="default", name="wall"),
        "device": server.call(admin, "createToken", "valve", "device", ["valve/#"], False, "5y")["token"],
    }
    server.call(admin, "setDestination", "phone", f"json://127.0.0.1:{closed_port}")  # notifications wait
    await make_history(server, admin, now)
    await write_boards(server, admin)
    schedules = server.http("/agents/timekeeper/one/rpc/plan", admin, [])[1]["result"]
    clients = await make_sessions(server, admin, tokens["device"])
    methods = (
        "listSensors",
        "listAlerts",
        "listAlertRules",
        "getAlertHistory",
        "listDeliveries",
        "listTokens",
    )
    answers = {method: server.call(admin, method) for method in methods}
    views = {view: server.rows(f"SELECT * FROM {view}") for view in ("readings", "rollups")}
    server.kill()
    del clients
    return {"madeAt": now, "tokens": tokens, "boards": BOARDS, "schedules": schedules, **answers, **views}


def dump(path):
    with closing(sqlite3.connect(path)) as file:
        names = ("auto_vacuum", "application_id", "user_version", "journal_mode")
        header = [f"PRAGMA {name} = {file.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        return "\n".join([*header, *file.iterdump(), ""])


def main(target):
    with TemporaryDirectory() as scratch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = GatewayProcess(Path(scratch), "--agents", AGENTS.absolute()).start()
        try:
            answers = asyncio.run(make(server, closed.getsockname()[1]))
        finally:
            server.kill()
        for path in server.data.rglob("*.db"):
            text = (target / path.relative_to(server.data)).with_suffix(".sql")
            text.parent.mkdir(parents=True, exist_ok=True)
            text.write_text(dump(path))
    lines = [f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in answers.items()]
    (target / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
