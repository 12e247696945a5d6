import re
import ssl

import aiohttp
import pytest
import trustme

from gateway.testing import MqttClient, eventually, packets

HUB = "/agents/sensor-hub/default"


class Secured:
    """A real process whose certificate is behind a link, as certbot and Kubernetes keep it."""

    def __init__(self, serve, folder, **settings):
        self.folder, self.authority, self.devices = folder, trustme.CA(), trustme.CA()
        self.devices.cert_pem.write_to_path(folder / "devices.pem")
        self.install("first", self.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes())
        settings |= {"CERTIFICATE": folder / "live.pem", "CLIENT_CA": folder / "devices.pem"}
        settings |= {"PORT": 0, "MQTT_PORT": 0}
        self.server = serve(env={f"GATEWAY_TLS_{name}": str(value) for name, value in settings.items()})
        self.mqtts, self.https = map(
            int, re.search(r"mqtts://\S+:(\d+) +wss://\S+:(\d+)", self.server.banner).groups()
        )

    def install(self, name, pem):
        (self.folder / name).write_bytes(pem)
        (self.folder / "next.pem").symlink_to(name)
        (self.folder / "next.pem").replace(self.folder / "live.pem")

    def context(self, certificate=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.authority.configure_trust(context)
        if certificate:
            certificate.configure_cert(context)
        return context

    def device(self, name):
        return self.context(self.devices.issue_cert("device.example", common_name=name))

    async def report(self, context, **headers):
        url = f"https://127.0.0.1:{self.https}{HUB}/rpc/reportReading"
        async with (
            aiohttp.ClientSession() as http,
            http.post(url, json=["shed", 1], ssl=context, headers=headers) as answer,
        ):
            return answer.status


async def test_a_renewed_certificate_is_used_and_a_broken_one_is_not(serve, tmp_path, dial):
    tls = Secured(serve, tmp_path)
    token, renewer = tls.server.token(), trustme.CA()
    pem = renewer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()

    tls.install("second", pem[:-100])
    await eventually(lambda: tls.server.events("certificate_not_reloaded"))
    earlier = await (await dial(tls.mqtts, ssl=tls.context())).connect(password=token)

    (tmp_path / "second").write_bytes(pem)
    await eventually(lambda: tls.server.events("certificate_reloaded"))
    with pytest.raises(ssl.SSLCertVerificationError):
        await dial(tls.mqtts, ssl=tls.context())
    tls.authority = renewer
    assert (await (await dial(tls.mqtts, ssl=tls.context())).connect(password=token)).connack.reason == 0
    assert await tls.report(tls.context(), Authorization=f"Bearer {token}") == 200
    assert await earlier.until_pong() == []


async def test_a_client_certificate_stands_for_the_device_token_of_its_name(serve, tmp_path, dial):
    tls = Secured(serve, tmp_path)
    admin = tls.server.token(name="owner")
    tls.server.token("device", name="shed", topics=["shed/#"])
    device = await (await dial(tls.mqtts, ssl=tls.device("shed"))).connect()
    assert [(await device.publish(topic, "1")).reason for topic in ("shed/a", "house/a")] == [0, 0x87]

    for context in (tls.device("owner"), tls.device("nobody"), tls.device(None), tls.context()):
        assert (await (await dial(tls.mqtts, ssl=context)).connect()).connack.reason == 0x87
    forged = tls.context(trustme.CA().issue_cert("device.example", common_name="shed"))
    with pytest.raises((AssertionError, OSError)):
        await (await dial(tls.mqtts, ssl=forged)).connect()
    await eventually(lambda: tls.server.events("tls_refused"))
    assert await tls.report(tls.device("shed")) == 401  # HTTPS did not ask for it

    tls.server.call(admin, "revokeToken", "shed")
    assert (await device.expect(packets.DISCONNECT)).reason == 0x87


async def test_https_asks_for_a_certificate_if_told_to(serve, tmp_path):
    tls = Secured(serve, tmp_path, CLIENT_CA_ON_HTTPS="true")
    tls.server.token("device", name="shed")
    assert await tls.report(tls.device("shed")) == 200
    assert await tls.report(tls.device("shed"), Origin="https://other.example") == 403
    async with aiohttp.ClientSession() as http:
        socket = await http.ws_connect(f"wss://127.0.0.1:{tls.https}/mqtt", ssl=tls.device("shed"))
        assert (await MqttClient(socket).connect()).connack.reason == 0


async def test_unfinished_handshakes_count_as_strangers(serve, tmp_path, dial):
    (tmp_path / "limits.toml").write_text("[limits]\nunauthenticated_connections = 3\nconnect_seconds = 60")
    tls = Secured(lambda env: serve("--config", tmp_path / "limits.toml", env=env), tmp_path)
    silent = [await dial(port) for port in (tls.mqtts, tls.https, tls.mqtts)]
    device = await (await dial(tls.mqtts, ssl=tls.context())).connect(password=tls.server.token())
    assert device.connack.reason == 0 and await silent[0].receive() is None
