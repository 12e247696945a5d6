"""`gateway` commands as real processes that start quickly.

Most of a start is imports, so each is forked from a `fork_server` that has done them. A test of how the
program itself starts uses `gateway.testing`'s own `GatewayProcess` or `run_gateway`, or the mark `unforked`.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

from gateway import testing
from gateway.testing.process import GATEWAY, clean_environment
from tests.support.ports import reserved_port

# Any other variable may be read as a process starts, and so each set of them has a server of its own.
_READ_LATER = ("GATEWAY_", "PYTEST_", "FAKETIME_TIMESTAMP_FILE")

_servers = {}
_lock = threading.Lock()


class Fork:
    """A running Python command that finds `modules` imported, with the parts of `Popen` that tests use."""

    def __init__(self, command, modules, *, stdout, stderr=sys.__stderr__, cwd=None, env=None):
        cwd, env = cwd or Path.cwd(), env or dict(os.environ)
        self.args, self.returncode = list(map(str, command)), None
        self._reading = threading.Lock()
        self._channel, theirs = Pipe()
        with theirs, Path(os.devnull).open() as stdin, _lock:
            descriptors = [each.fileno() for each in (theirs, stdin, stdout, stderr)]
            socket.send_fds(_server_for(modules, env), [b"."], descriptors)
        self._channel.send((self.args[1:], str(cwd), env))
        self.pid = self._channel.recv()

    def poll(self):
        with self._reading:
            if self.returncode is None and self._channel.poll():
                self.returncode = self._channel.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            self._channel.poll(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkedGateway(testing.GatewayProcess):
    """Its ports stay reserved while it is stopped, or a test that runs beside it could be given one."""

    def start(self):
        self.port, self.mqtt_port = self.port or reserved_port(), self.mqtt_port or reserved_port()
        return super().start()

    def stop(self, how=signal.SIGTERM):
        status = super().stop(how)
        for port in (self.port, self.mqtt_port):
            with suppress(OSError):  # another of the test's servers has it
                reserved_port(port)
        return status

    def _launch(self, arguments, stdout, stderr):
        if self.command[0] != sys.executable:
            return super()._launch(arguments, stdout, stderr)
        return _fork_gateway([*self.command, *arguments], self.folder, self.env, stdout, stderr)


def run_gateway(*arguments, env=None, check=False, **options):
    """Run a command to its end. With other options of `subprocess.run`, it is not forked."""
    if options:
        return testing.run_gateway(*arguments, env=env, check=check, **options)
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        command = _fork_gateway([*GATEWAY, *arguments], None, env or {}, stdout, stderr)
        try:
            status = command.wait(60)
        finally:
            command.kill()
        stdout.seek(0)
        stderr.seek(0)
        result = subprocess.CompletedProcess(command.args, status, stdout.read(), stderr.read())
    if check:
        result.check_returncode()
    return result


def stop_fork_servers():
    while _servers:
        process, requests = _servers.popitem()[1]
        requests.close()
        process.wait()


def _fork_gateway(command, cwd, env, stdout, stderr):
    """What the gateway imports only when it is needed, a fork does too."""
    modules = ["gateway.cli", "gateway.server.process", "numpy"]
    if "--cluster" in command:
        modules.append("gateway.cluster.node")
    return Fork(command, modules, cwd=cwd, env=clean_environment(**env), stdout=stdout, stderr=stderr)


def _server_for(modules, env):
    env = {name: value for name, value in env.items() if not name.startswith(_READ_LATER)}
    if (key := (*modules, *sorted(env.items()))) not in _servers:
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as output:  # Python notes what kind of file its output is
            command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), *modules]
            _servers[key] = subprocess.Popen(command, stdin=theirs, stdout=output, env=env), ours
    return _servers[key][1]
