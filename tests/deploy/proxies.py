"""What must work through any proxy."""

import json
import socket
from contextlib import asynccontextmanager

import aiohttp

from gateway.testing import MqttClient, WebClient

HUB = "/agents/sensor-hub/default"
CLIENT_ADDRESS = "127.0.0.7"  # not the proxy's, so that it shows which of the two the gateway sees


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@asynccontextmanager
async def client_of(url, tls):
    connector = aiohttp.TCPConnector(ssl=tls, family=socket.AF_INET, local_addr=(CLIENT_ADDRESS, 0))
    async with aiohttp.ClientSession(url, connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as http:
        yield http


async def check_signing_in_and_websockets(http, url, token):
    """Also that the gateway learns the client's address and scheme from the proxy, not from the client."""
    forged = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "http", "X-Forwarded-Host": "example.com"}
    async with http.get("/", params={"token": token}, headers=forged, allow_redirects=False) as response:
        [cookie] = response.cookies.values()
    assert cookie["secure"]

    signed_in = {"Cookie": f"{cookie.key}={cookie.value}", "Origin": url, **forged}
    web = WebClient(await http.ws_connect(HUB, headers=signed_in))
    await web.greeting()
    mqtt = await MqttClient(await http.ws_connect("/mqtt", protocols=["mqtt"])).connect(password=token)
    await mqtt.publish("proxied", json.dumps({"temperature": 21}))
    await web.state_where(lambda state: "proxied" in state["sensors"])
    assert [client["peer"] for client in (await web.result("listClients"))["connected"]] == [
        CLIENT_ADDRESS
    ] * 2
