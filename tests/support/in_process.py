"""A gateway on the test's own event loop, reached over real sockets."""

from urllib.parse import urlencode

from gateway.access import Address
from tests.support.clients import MqttClient, WebClient
from tests.support.files import DataFiles

HUB = "/agents/sensor-hub/default"


class InProcessGateway(DataFiles):
    def __init__(self, core, http):
        super().__init__(core.settings.data)
        self.core = core
        self.http = http
        self.admin = self.token("admin")

    async def agent(self, agent="sensor-hub", name="default"):
        return (await self.core.registry.get(Address(agent, name))).agent

    async def web(self, path=HUB, token=None, **query):
        url = f"{path}?{urlencode({'token': token or self.admin, **query})}"
        return WebClient(await self.http.ws_connect(url, max_msg_size=0))

    async def mqtt(self, path="/mqtt", token=None, *, version=4, client_id="", **options):
        client = await self.mqtt_socket(path, version)
        return await client.connect(client_id, **{"password": token or self.admin, **options})

    async def mqtt_socket(self, path="/mqtt", version=4):
        return MqttClient(await self.http.ws_connect(path, protocols=["mqtt"], max_msg_size=0), version)

    async def post(self, method, arguments=(), token=None, path=HUB):
        """The status and JSON of a call over HTTP."""
        headers = {"Authorization": f"Bearer {token or self.admin}"}
        response = await self.http.post(f"{path}/rpc/{method}", json=arguments, headers=headers)
        return response.status, await response.json()

    async def call(self, method, *arguments, token=None, **named):
        status, body = await self.post(method, named or arguments, token)
        assert status == 200, body
        return body["result"]
