import pytest

from gateway.errors import BadRequest
from gateway.settings import load_settings
from gateway.testing import MqttClient
from gateway.testing.in_process import HUB

PANEL = "https://panel.example"
BEHIND_TLS = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "hub.example:443"}


@pytest.mark.parametrize(
    ("trusted", "forwarded", "peer"),
    [
        ((), "192.0.2.7", "127.0.0.1"),
        (("10.0.0.0/8",), "192.0.2.7", "127.0.0.1"),
        (("127.0.0.1",), "192.0.2.7", "192.0.2.7"),
        (("127.0.0.1",), "198.51.100.1, 192.0.2.7:5000", "192.0.2.7"),
        (("127.0.0.0/8", "10.0.0.0/8"), "198.51.100.1, [2001:DB8::1]:5000, ::ffff:10.1.1.1", "2001:db8::1"),
        (("127.0.0.1",), "192.0.2.7, <b>unknown</b>", "127.0.0.1"),
    ],
)
async def test_the_peer_is_the_rightmost_address_that_is_no_proxy(start_gateway, trusted, forwarded, peer):
    gateway = await start_gateway(trusted_proxies=trusted)
    socket = await gateway.http.ws_connect("/mqtt", headers={"X-Forwarded-For": forwarded})
    await MqttClient(socket).connect(password=gateway.admin)
    assert [client["peer"] for client in (await gateway.call("listClients"))["connected"]] == [peer]


@pytest.mark.parametrize(("trusted", "status"), [((), 403), (("127.0.0.1",), 200)])
async def test_the_forwarded_host_and_scheme_count_only_from_a_proxy(start_gateway, trusted, status):
    gateway = await start_gateway(trusted_proxies=trusted)
    body = {"token": gateway.admin}
    (cookie,) = (await gateway.http.post("/session", json=body, headers=BEHIND_TLS)).cookies.values()
    assert bool(cookie["secure"]) == bool(trusted)
    headers = BEHIND_TLS | {"Origin": "https://hub.example"}
    assert (await gateway.http.post("/session", json=body, headers=headers)).status == status


async def test_an_allowed_origin_gets_cors_answers_and_the_cookie_and_no_other_does(start_gateway):
    gateway = await start_gateway(allowed_origins=("HTTPS://Panel.example:443/",))
    await gateway.http.post("/session", json={"token": gateway.admin})
    url = f"{HUB}/rpc/listSensors"
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, statuses, allowed in [(PANEL, (204, 200), PANEL), (PANEL + ".evil", (403, 403), None)]:
        question = await gateway.http.options(url, headers=asking | {"Origin": origin})
        call = await gateway.http.post(url, headers={"Origin": origin})
        assert (question.status, call.status) == statuses
        assert {r.headers.get("Access-Control-Allow-Origin") for r in (question, call)} == {allowed}


def test_the_variables_are_lists(monkeypatch):
    monkeypatch.setenv("GATEWAY_TRUSTED_PROXIES", "127.0.0.1, 10.0.0.0/8,")
    assert load_settings(None).trusted_proxies == ("127.0.0.1", "10.0.0.0/8")


@pytest.mark.parametrize(
    ("variable", "value"),
    [("TRUSTED_PROXIES", "nginx"), *(("ALLOWED_ORIGINS", o) for o in ("*", "panel.example", f"{PANEL}/a"))],
)
def test_a_mistake_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(f"GATEWAY_{variable}", value)
    with pytest.raises(BadRequest, match=f"{variable.lower()}: .* is no "):
        load_settings(None)
