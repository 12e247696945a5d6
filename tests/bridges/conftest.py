import getpass
import socket
import subprocess

import pytest

from gateway.testing.clients import MqttClient
from gateway.testing.waiting import wait_until
from tests.support.programs import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    """A real broker on loopback, which keeps its sessions across a stop."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, *settings):
        lines = [f"user {getpass.getuser()}", "persistence true", f"persistence_location {self.folder}/"]
        lines += [
            "allow_anonymous true",
            "max_queued_messages 0",
            f"listener {self.port} 127.0.0.1",
            *settings,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        command = [require("mosquitto"), "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(self._is_listening)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    async def client(self, client_id="", **options):
        return await (await MqttClient.over_tcp(self.port, 5)).connect(client_id, **options)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def mosquitto(tmp_path):
    broker = Mosquitto(tmp_path)
    broker.start()
    yield broker
    broker.stop()
