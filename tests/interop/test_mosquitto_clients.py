"""mosquitto_pub, mosquitto_sub and mosquitto_rr, on each version, with and without TLS."""

import json
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from gateway.testing.waiting import PATIENCE
from tests.support.programs import require

# A line for each message: topic, QoS, retain flag and payload. -W ends a subscriber that hears nothing.
LISTENING = ["-F", "%t %q %r %p", "-W", PATIENCE]


class Mosquitto:
    def __init__(self, server, version, scheme):
        url = urlsplit(server.mqtt_url(scheme))
        self.version = version
        self._common = [
            "-V",
            version,
            "-h",
            url.hostname,
            "-p",
            url.port,
            "-u",
            "anyone",
            "-P",
            server.device,
        ]
        if scheme == "mqtts":
            self._common += ["--cafile", server.ca_file]

    def run(self, tool, *arguments):
        return subprocess.run(
            self._command(tool, arguments), capture_output=True, text=True, timeout=PATIENCE
        )

    def output(self, tool, *arguments):
        result = self.run(tool, *arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    @contextmanager
    def subscriber(self, root, *arguments):
        """Listens under `root`. A retained message shows when the subscription is in place."""
        self.output("pub", "-t", f"{root}/ready", "-m", "unknown", "-q", 1, "-r")
        command = self._command("sub", ["-t", f"{root}/#", "-q", 2, *LISTENING, *arguments])
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout.readline() == f"{root}/ready 1 1 unknown\n"
                yield process
            finally:
                process.kill()

    def _command(self, tool, arguments):
        return [require(f"mosquitto_{tool}"), *map(str, [*self._common, *arguments])]


@pytest.fixture(params=[(v, s) for v in ("31", "311", "5") for s in ("mqtt", "mqtts")], ids="-".join)
def mosquitto(request, server):
    return Mosquitto(server, *request.param)


def test_each_qos_is_delivered_and_stored_after_a_retained_message(server, mosquitto, root):
    with mosquitto.subscriber(root) as listener:
        for qos in (0, 1, 2):
            mosquitto.output("pub", "-t", f"{root}/qos{qos}", "-m", "40 %", "-q", qos)
            assert listener.stdout.readline() == f"{root}/qos{qos} {qos} 0 40 %\n"
    assert server.stored(root) == [(f"qos{qos}", 40, "%") for qos in (0, 1, 2)]


def test_a_killed_client_leaves_its_will(mosquitto, root):
    will = ["--will-topic", f"{root}/availability", "--will-payload", "offline", "--will-qos", 1]
    with mosquitto.subscriber(root) as listener, mosquitto.subscriber(f"{root}-doomed", *will) as doomed:
        doomed.kill()
        assert listener.stdout.readline() == f"{root}/availability 1 0 offline\n"


def test_a_persistent_session_gets_what_it_missed(mosquitto, root):
    session = ["-c", "-i", root, "-t", f"{root}/#", "-q", 2]
    mosquitto.output("sub", *session, "-E")
    for qos in (1, 2):
        mosquitto.output("pub", "-t", f"{root}/count", "-m", qos, "-q", qos)
    missed = mosquitto.output("sub", *session, *LISTENING, "-C", 2)
    assert missed == [f"{root}/count 1 0 1", f"{root}/count 2 0 2"]


def test_a_wrong_token_is_refused(server, mosquitto, root):
    result = mosquitto.run("pub", "-P", "wrong", "-t", root, "-m", 1, "-q", 1)
    assert result.returncode != 0
    assert "not authori" in result.stderr.lower()
    assert server.stored(root) == []


def test_a_call_is_answered(server, mosquitto, root):
    # On version 5, mosquitto_rr sends this as the Response Topic.
    reply_topic = f"{root}/answers" if mosquitto.version == "5" else "$rpc/reply"
    [reply] = mosquitto.output(
        "rr", "-t", "$rpc/reportReading", "-e", reply_topic, "-m", json.dumps([root, 7])
    )
    assert json.loads(reply)["result"] == {"accepted": 1}
    assert server.stored(root) == [("value", 7, None)]
