import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gateway.testing import eventually
from gateway.testing.clock import live_through, use_fake_time
from tests.support.tasks import pass_time


class Hub:
    """The default hub of a gateway in this process, on time that the test controls."""

    def __init__(self, start_gateway, clock):
        self._start_gateway = start_gateway
        self.clock = clock

    async def restart(self, *, down_for=0, **limits):
        if hasattr(self, "agent"):
            self.agent.clock.stop()
        self.clock.advance(down_for)
        self.gateway = await self._start_gateway(limits=limits)
        self.agent, self.call = await self.gateway.agent(), self.gateway.call
        await self._settle()
        return self

    async def wait(self, seconds=0):
        await self._settle()
        self.clock.advance(seconds)
        await self._settle()
        await pass_time(self.agent)

    async def sleep(self, seconds):
        """Only its own timers wake it meanwhile."""
        end, timers = self.clock.now + seconds, self.clock.timers
        while self.clock.now < end:
            await self.gateway.hibernate()
            due = min(timers[0][0], end) if timers else end
            await live_through(self.gateway.core.registry, self.clock, max(due - self.clock.now, 0))
            await self._settle()
        self.agent = await self.gateway.agent()

    async def _settle(self):
        await eventually(lambda: not any(i.hooks.is_busy for i in self.gateway.core.registry.instances))

    async def rule(self, name="hot", sensor="a", condition="above", threshold=30, **more):
        return await self.call(
            "setAlertRule", name=name, sensor=sensor, condition=condition, threshold=threshold, **more
        )

    async def report(self, *values, sensor="a", **more):
        await self.call("reportReadings", [{"sensorId": sensor, "value": v, **more} for v in values])

    async def firing(self):
        return sorted(alert["sensorId"] for alert in await self.call("listAlerts"))

    async def events(self):
        return [event["event"] for event in reversed(await self.call("getAlertHistory", limit=1_000))]

    async def messages(self):
        return [event["message"] for event in reversed(await self.call("getAlertHistory"))]

    async def refusal(self, method, **arguments):
        status, body = await self.gateway.post(method, arguments)
        assert 400 <= status < 500, body
        return body["error"]


@pytest.fixture
async def hub(start_gateway, monkeypatch):
    return await Hub(start_gateway, use_fake_time(monkeypatch)).restart()


class Webhook:
    """An HTTP server on loopback that notes the notifications it accepts."""

    SECRET = "s3cret"

    def __init__(self):
        self.received = []
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.requests = 0
        self.port = 0
        self.start()

    @property
    def url(self):
        return f"json://user:{self.SECRET}@127.0.0.1:{self.port}/{self.SECRET}"

    @property
    def titles(self):
        return [notification["title"] for notification in self.received]

    def start(self):
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                webhook.requests += 1
                webhook.answering.wait()
                if (status := webhook.status) == 200:
                    webhook.received.append(body)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def start_webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    started = []

    def start():
        started.append(Webhook())
        return started[-1]

    yield start
    for webhook in started:
        webhook.stop()


@pytest.fixture
async def webhook(hub, start_webhook):
    """The destination `hook`."""
    webhook = start_webhook()
    await hub.call("setDestination", "hook", webhook.url)
    return webhook
