"""Other brokers, each started afresh for one run, with no password."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pytest

from gateway.testing.waiting import PATIENCE, wait_until
from tests.support.ports import reserved_port
from tests.support.programs import require

_MOSQUITTO = "listener {port} 127.0.0.1\nallow_anonymous true\npersistence false\nlog_type error\n"
_WEBSOCKET = "listener {websocket_port} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n"
# Without the two logging plugins of its default settings.
_AMQTT = """
listeners: {{default: {{type: tcp, bind: "127.0.0.1:{port}"}}}}
plugins: {{amqtt.plugins.authentication.AnonymousAuthPlugin: {{allow_anonymous: true}}}}
"""


class Broker(NamedTuple):
    """With the names of a `GatewayProcess`, so that one measurement serves both."""

    process: subprocess.Popen
    mqtt_port: int
    port: int  # for WebSockets

    def token(self, role="admin"):
        return "none"


def brokers(bench, *, with_websocket=False):
    """How to start the gateway, and Mosquitto if it is installed, by their names in a table."""
    starts = {"**Gateway**": bench.gateway}
    if name := installed(mosquitto_name):
        settings = _MOSQUITTO + _WEBSOCKET * with_websocket
        starts[name] = partial(_broker, bench, require("mosquitto"), settings)
    return starts


def installed(find):
    """What `find` gives, or None after saying which program it lacks."""
    try:
        return find()
    except pytest.skip.Exception as reason:
        print(f"\nSkipped a peer: {reason}")
        return None


def mosquitto_name():
    usage = subprocess.run([require("mosquitto"), "-h"], capture_output=True, text=True).stdout
    return f"Mosquitto {usage.split()[2]}"


def amqtt_name():
    return f"amqtt {version('amqtt')}"


def mosquitto(bench, mode, **shape):
    with _broker(bench, require("mosquitto"), _MOSQUITTO) as broker:
        return _figures(bench.load(mode, ["-p", broker.mqtt_port], **shape))


def amqtt(bench, mode, **shape):
    with _broker(bench, Path(sys.executable).with_name("amqtt"), _AMQTT) as broker:
        return _figures(bench.load(mode, ["-p", broker.mqtt_port], **shape))


def mosquitto_with_script(bench, mode, **shape):
    """Its rate is that of the messages stored. Mosquitto acknowledges more, and drops the rest."""
    with _broker(bench, require("mosquitto"), _MOSQUITTO) as broker, bench.scratch() as folder:
        path, port = folder / "readings.db", broker.mqtt_port
        command = [sys.executable, Path(__file__).with_name("paho_to_sqlite.py"), str(port), path]
        with _running(command, stdout=subprocess.PIPE) as script:
            script.stdout.readline()  # it has subscribed
            result = bench.load(mode, ["-p", port], **shape)
            script.terminate()
            script.wait(PATIENCE)
        with closing(sqlite3.connect(path)) as file:
            stored, ms = file.execute("SELECT count(*) / 2, max(ts) - min(ts) FROM readings").fetchone()
    return {"per_s": stored / ms * 1000, "share": stored / result["completed"]}


def _figures(result):
    return {name: result[name] for name in ("per_s", "p50_ms", "p99_ms")}


@contextmanager
def _broker(bench, program, settings):
    port, websocket_port = reserved_port(), reserved_port()
    with bench.scratch() as folder:
        (folder / "settings").write_text(settings.format(port=port, websocket_port=websocket_port))
        with listening([program, "-c", folder / "settings"], port) as process:
            if _WEBSOCKET in settings:
                wait_until(lambda: _is_listening(websocket_port))
            yield Broker(process, port, websocket_port)


@contextmanager
def listening(command, port):
    with _running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: _is_listening(port))
        yield process


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
