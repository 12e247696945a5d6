"""Other brokers, each started afresh for one run, over plain TCP and with no password."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from gateway.testing.waiting import PATIENCE, wait_until
from tests.support.programs import require

_MOSQUITTO = "listener {port} 127.0.0.1\nallow_anonymous true\npersistence false\nlog_type error\n"
# Without the two logging plugins of its default settings.
_AMQTT = """
listeners: {{default: {{type: tcp, bind: "127.0.0.1:{port}"}}}}
plugins: {{amqtt.plugins.authentication.AnonymousAuthPlugin: {{allow_anonymous: true}}}}
"""


def mosquitto_name():
    usage = subprocess.run([require("mosquitto"), "-h"], capture_output=True, text=True).stdout
    return f"Mosquitto {usage.split()[2]}"


def amqtt_name():
    return f"amqtt {version('amqtt')}"


def mosquitto(bench, mode, **shape):
    with _broker(bench, require("mosquitto"), _MOSQUITTO) as port:
        return _figures(bench.load(mode, ["-p", port], **shape))


def amqtt(bench, mode, **shape):
    with _broker(bench, Path(sys.executable).with_name("amqtt"), _AMQTT) as port:
        return _figures(bench.load(mode, ["-p", port], **shape))


def mosquitto_with_script(bench, mode, **shape):
    """Its rate is that of the messages stored. Mosquitto acknowledges more, and drops the rest."""
    with _broker(bench, require("mosquitto"), _MOSQUITTO) as port, bench.scratch() as folder:
        path = folder / "readings.db"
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
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    with bench.scratch() as folder:
        (folder / "settings").write_text(settings.format(port=port))
        command = [program, "-c", folder / "settings"]
        with _running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            wait_until(lambda: _is_listening(port))
            yield port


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
