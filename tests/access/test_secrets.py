import json
import os
import socket
import stat
from contextlib import closing

import aiohttp
import argon2
import pytest

from gateway.access import Tokens, new_token
from gateway.storage import DataFolder
from gateway.testing import MqttClient, WebClient, eventually
from gateway.testing.in_process import HUB
from tests.access.test_roles import METHODS
from tests.access.users import connect_as
from tests.mcp_client.process import KEY, Toolbox
from tests.support.processes import run_gateway

PLANTED = "planted"  # in every secret but the tokens


@pytest.fixture
def dead_port():
    """Ours, and refusing connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def toolbox(tmp_path):
    with Toolbox(tmp_path) as toolbox:
        yield toolbox


async def test_no_secret_reaches_the_log_the_metrics_or_a_viewer(serve, tmp_path, dial, dead_port, toolbox):
    away = f"127.0.0.1:{dead_port}"
    (tmp_path / "gateway.toml").write_text(
        f'log_level = "debug"\n[[bridges]]\nname = "up"\nurl = "mqtt://{away}"\nin = ["#"]\n'
        f'username = "gateway"\npassword = "{PLANTED}-bridge"\n'
        f'[[mcp_servers]]\nname = "down"\nurl = "http://{away}/{PLANTED}"\nheaders.X-Key = "{PLANTED}"'
    )
    server = serve("--config", tmp_path / "gateway.toml", env={"no_proxy": "127.0.0.1"})
    admin, device, viewer = (server.token(role) for role in ("admin", "device", "viewer"))
    wrong, hashed = "aB" + new_token()[2:], argon2.PasswordHasher(1, 8, 1).hash(f"{PLANTED}-user")
    (tmp_path / "users").write_text(f"ann:{hashed}")
    run_gateway("token", "import", tmp_path / "users", "--role", "viewer", "--data", server.data, check=True)

    server.call(admin, "setDestination", "hook", f"json://me:{PLANTED}@{away}/{PLANTED}?+key={PLANTED}")
    server.call(
        admin, "setAlertRule", name="hot", sensor="a", condition="above", threshold=0, notify=["hook"]
    )
    server.call(
        admin,
        "addMcpServer",
        "box",
        f"{toolbox.url('locked')}?key={PLANTED}",
        {"Authorization": f"Bearer {KEY}"},
    )
    server.call(admin, "reportReading", "a", 1)
    for client_id, username, password in [
        ("a", device, ""),
        (device, "", ""),
        (wrong, wrong, wrong),
        (f"porch-{device}", device, device),
        (f"{PLANTED}-user", "ann", f"{PLANTED}-user"),
        ("b", "ann", f"{PLANTED}-wrong"),
    ] * 2:  # the second takes over from the first, which is logged
        await connect_as(await dial(server.mqtt_port), username, password, client_id)

    async with aiohttp.ClientSession(server.url) as http:
        seen = []
        for token in (admin, wrong):
            cookie = f"gateway_token_{server.port}={token}"
            for query, headers in [
                (token, {}),
                ("", {"Authorization": f"Bearer {token}"}),
                ("", {"Cookie": cookie}),
            ]:
                for path in ("/session", "/nowhere", f"{HUB}/rpc/listSensors"):
                    seen.append(await (await http.get(f"{path}?token={query}", headers=headers)).text())
            await MqttClient(await http.ws_connect(f"/mqtt?token={token}")).connect()
            malformed = await dial(server.port)
            await malformed.send(f"GET /?token={token} HTTP/1.1\r\nAuthorization : {token}\r\n\r\n".encode())
            await malformed.link[0].read()
        await eventually(lambda: server.events("bridge_down") and server.events("mqtt_closed"))
        await eventually(lambda: any(sent["error"] for sent in server.call(admin, "listDeliveries")))

        web = WebClient(await http.ws_connect(f"{HUB}?token={viewer}&_pk={viewer}"))
        for method, (arguments, also) in METHODS.items():
            if also == "viewer":
                seen.append(await web.call(method, *arguments))
        for (table,) in server.rows("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"):
            seen.append(await web.call("query", f'SELECT * FROM "{table}"'))
        seen += web.skipped
        for path in ("/metrics", "/status", "/healthz", "/session", "/openapi.json", HUB):
            seen.append(await (await http.get(f"{path}?token={viewer}")).text())
        seen += [server.call(admin, method) for method in ("listClients", "listTokens")]

    server.stop()
    shown = json.dumps(seen)
    assert "porch-(token " in shown and '"box"' in shown and "mqtt_refused" in server.log
    for secret in (admin, device, viewer, wrong, PLANTED, KEY, hashed):
        assert secret not in shown and secret not in server.log


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX")
@pytest.mark.parametrize(("other_file", "folder_mode"), [("gateway.lock", 0o700), ("notes.txt", 0o755)])
def test_a_data_folder_that_others_can_read_is_made_private(tmp_path, other_file, folder_mode):
    data = tmp_path / "data"
    with closing(Tokens(DataFolder(data))):
        (data / "agents").mkdir()
        (data / other_file).touch()
    for path in (data, *data.iterdir()):
        path.chmod(0o755)
    with closing(Tokens(DataFolder(data))):
        open_to_others = {path.name for path in data.iterdir() if path.stat().st_mode & 0o077}
    assert open_to_others == {other_file} - {"gateway.lock"}
    assert stat.S_IMODE(data.stat().st_mode) == folder_mode
