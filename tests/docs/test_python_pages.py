"""The tutorial and the page on the client, run as written but for their ports."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gateway.testing.process import clean_environment
from tests.support.pages import code_blocks, saved_files
from tests.support.programs import require

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def run(script, folder, **environment):
    result = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=clean_environment(PATH=PATH, **environment),
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def on_ports_of(server, text):
    return text.replace(":8080", f":{server.port}").replace("-p 1883", f"-p {server.mqtt_port}")


@pytest.fixture
def folder(tmp_path):
    """The reader's folder, with the tutorial's files."""
    (tmp_path / "reader").mkdir()
    for name, text in saved_files("tutorial.md").items():
        (tmp_path / "reader" / name).write_text(text)
    return tmp_path / "reader"


def test_the_tutorials_commands_print_what_it_shows(serve, folder):
    require("mosquitto_pub")
    serving, tokens, _ = code_blocks("tutorial.md", "sh")
    program, command, *arguments = shlex.split(serving)
    assert (program, command) == ("gateway", "serve")
    server = serve(*(folder / a if (folder / a).exists() else a for a in arguments))
    script = folder / "turn_down.py"
    script.write_text(on_ports_of(server, script.read_text()))

    lines = "".join(code_blocks("tutorial.md", "console")).splitlines(keepends=True)
    commands = "".join(line[2:] for line in lines if line.startswith("$ "))
    printed = run(tokens + on_ports_of(server, commands), folder, GATEWAY_DATA=str(server.data))
    assert printed == "".join(line for line in lines if not line.startswith("$ "))


def test_the_tutorials_tests_pass(folder):
    assert " 3 passed in " in run(code_blocks("tutorial.md", "sh")[-1], folder)


async def test_the_tutorials_agent_takes_no_junk_for_a_temperature(start_gateway):
    module = {"__name__": "thermostat"}
    exec(saved_files("tutorial.md")["thermostat.py"], module)
    gateway = await start_gateway(module["Thermostat"])
    sensor = await gateway.mqtt("/agents/thermostat/hall", version=5)
    for junk in ("", "nan", "-1e999", "cold", "null"):
        assert (await sensor.publish("temperature", junk)).reason >= 0x80
    assert (await gateway.agent("thermostat", "hall")).state == module["Thermostat"].initial_state


def test_the_clients_example(serve, tmp_path):
    server = serve()
    [example] = code_blocks("python-client.md", "python")
    (tmp_path / "example.py").write_text(on_ports_of(server, example))
    printed = run("python example.py", tmp_path, GATEWAY_TOKEN=server.token())
    assert printed == "[{'sensor_id': 'greenhouse', 'metric': 'temperature', 'value': 21.5}]\n"


def test_the_feature_in_the_manual_works(serve, tmp_path):
    (tmp_path / "peaks.py").write_text(code_blocks("features.md", "python")[0])
    server = serve("--agents", tmp_path / "peaks.py")
    token = server.token()
    for value in (3, 9, "off", 4):
        server.call(token, "reportReading", "attic", value, "t")
    server.kill()
    assert server.start().call(token, "getPeaks", "attic") == {"t": 9}
