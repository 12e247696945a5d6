import getpass
import socket
import subprocess

import pytest

from gateway.testing import packets
from gateway.testing.clients import MqttClient
from gateway.testing.waiting import PATIENCE, wait_until
from tests.support.ports import reserved_port
from tests.support.programs import require


class Mosquitto:
    """A real broker on loopback, which keeps its sessions across a stop."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, reserved_port(), None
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
        wait_until(self._answers)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE)

    async def client(self, client_id="", **options):
        return await (await MqttClient.over_tcp(self.port, 5)).connect(client_id, **options)

    def _answers(self):
        """It listens a little earlier, and loses a SIGTERM that comes in between."""
        try:
            with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as probe:
                probe.sendall(packets.connect(4))
                return probe.recv(1)
        except ConnectionError:
            return False


@pytest.fixture
def mosquitto(tmp_path):
    broker = Mosquitto(tmp_path)
    broker.start()
    yield broker
    broker.stop()
