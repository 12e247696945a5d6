"""docker-compose.yml as Compose reads it, and its services as processes on loopback."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import yaml

from gateway.testing.waiting import PATIENCE
from tests.deploy.image import CHANGES_USER
from tests.support.building import ROOT
from tests.support.ports import reserved_port
from tests.support.programs import require

_NOBODY = "65534:65534"  # as in Prometheus's image
_PATH = f"{os.environ['PATH']}:/usr/sbin"


CLUSTER = ROOT / "sensorhub-cluster"


def read_project(folder, *profiles, **variables):
    chosen = [argument for profile in profiles for argument in ("--profile", profile)]
    with tempfile.NamedTemporaryFile() as empty:  # in place of the checkout's own .env
        command = [require("docker-compose"), "--env-file", empty.name, *chosen, "config"]
        env = {"PATH": os.defpath, **variables}
        result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return yaml.safe_load(result.stdout.replace("$$", "$"))


def read_services(*profiles, folder=ROOT, **variables):
    """Those that `up` would start, with ports and volumes in the short form whichever Compose this is."""
    services = read_project(folder, *profiles, **variables)["services"]
    for service in services.values():
        service["ports"] = [_short_port(port) for port in service.get("ports", [])]
        service["volumes"] = dict(map(_source_and_target, service.get("volumes", [])))
    return {
        name: service
        for name, service in services.items()
        if set(service.get("profiles", [])) <= set(profiles)
        and service.get("deploy", {}).get("replicas") != 0
    }


def _short_port(port):
    return (
        port.removesuffix("/tcp")
        if isinstance(port, str)
        else "{host_ip}:{published}:{target}".format(**port)
    )


def _source_and_target(volume):
    return volume.split(":")[:2] if isinstance(volume, str) else (volume["source"], volume["target"])


class Stack:
    """Each container's paths lead to its own mounts, and its ports to free ones on loopback."""

    def __init__(self, image, folder, services):
        self.image = image
        self.folder = folder
        self.services = services
        self.ports = {port: reserved_port() for port in (8080, 1883, 9090, 443)}
        self._running = {}

    def run(self, name, *command):
        """To its end. Gives the exit status and the output."""
        process = self._spawn(name, command, subprocess.PIPE)
        output, _ = process.communicate(timeout=PATIENCE)
        return process.returncode, output

    def start(self, name):
        with (self.folder / f"{name}.log").open("w") as log:
            self._running[name] = self._spawn(name, (), log)
        return self._running[name]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def stop(self, name, how=signal.SIGTERM):
        process = self._running.pop(name)
        process.send_signal(how)
        return process.wait(PATIENCE)

    def close(self):
        for process in self._running.values():
            process.kill()
            process.wait()

    def _spawn(self, name, command, output):
        service = self.services[name]
        is_ours = "build" in service
        command = command or [
            *(service.get("entrypoint") or []),
            *(service.get("command") or self.image.command),
        ]
        if name == "prometheus":  # the entrypoint of its image
            command = ["prometheus", *command]
        env = (self.image.env if is_ours else {"PATH": _PATH}) | service.get("environment", {})
        uid, gid = map(int, service.get("user", self.image.user if is_ours else _NOBODY).split(":"))
        user = {"user": uid, "group": gid, "extra_groups": []} if CHANGES_USER else {}

        mounts = {
            target: self._mounted(source, target, user) for source, target in service["volumes"].items()
        }
        localized = partial(self._localized, name, mounts)
        for target, path in mounts.items():
            if path.is_file() and target != "/etc/host-timezone":
                source = next(s for s, t in service["volumes"].items() if t == target)
                mounts[target] = path.with_stem(name)  # its own, since its addresses may be
                mounts[target].write_text(localized(Path(source).read_text()))
        env = {variable: localized(value) for variable, value in env.items()}
        return subprocess.Popen(
            [localized(word) for word in command],
            env=env | {"HOME": str(self._mounted(f"{name}-home", "/home", user))},
            cwd="/",
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            **user,
        )

    def _mounted(self, source, target, user):
        """As under Docker, a new volume is like the folder that it covers in the first image to use it."""
        path = self.folder / Path(source).name
        if path.exists():
            return path
        if Path(source).is_absolute():
            return Path((shutil.copytree if Path(source).is_dir() else shutil.copy)(source, path))
        covered = Path(self.image.inside(target))
        is_ours = covered.is_relative_to(self.image.root) and user.get("user") != 65534
        path.mkdir(covered.stat().st_mode if is_ours else 0o755)
        if user:
            os.chown(path, covered.stat().st_uid if is_ours else user["user"], -1)
        return path

    def _localized(self, name, mounts, text):
        if mounts:
            targets = rf"(?<![\w./])({'|'.join(map(re.escape, mounts))})(?![\w.])"
            text = re.sub(targets, lambda found: str(mounts[found[1]]), text)
        return self._on_loopback(name, self.image.inside(text))

    def _on_loopback(self, name, text):
        text = re.sub(r"\b0\.0\.0\.0\b|\bgateway(?=:8080)", "127.0.0.1", text)
        text = text.replace(self.services["gateway"]["environment"]["GATEWAY_TRUSTED_PROXIES"], "127.0.0.1")
        on_loopback = f"default_bind 127.0.0.1\nhttps_port {self.ports[443]}\nauto_https disable_redirects"
        text = re.sub(r"\b(8080|1883|9090)\b", lambda found: str(self.ports[int(found[1])]), text)
        text = text.replace("scrape_interval: 15s", "scrape_interval: 1s")
        return text.replace("admin off", f"admin off\n{on_loopback}")


class ClusterStack(Stack):
    """Its services use the same ports, so each gets an address of its own on loopback."""

    def __init__(self, image, folder, services):
        super().__init__(image, folder, services)
        self.ports = {port: reserved_port() for port in (8080, 1883, 4222, 6222, 8222)}
        self.hosts = {name: f"127.0.1.{number}" for number, name in enumerate(services, 1)}
        self.hosts["balancer"] = self.hosts["sign-in"] = "127.0.0.1"

    def is_healthy(self, name):
        return self.run(name, *self.services[name]["healthcheck"]["test"][1:])[0] == 0

    def _on_loopback(self, name, text):
        text = re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.hosts[name], text)
        text = re.sub(r"\b(nats|node)-\d(?=:)", lambda found: self.hosts[found[0]], text)
        # On loopback, every connection comes from 127.0.0.1 unless it asks otherwise.
        text = text.replace(self.services["balancer"]["networks"]["balanced"]["ipv4_address"], "127.0.0.1")
        text = re.sub(r"\b(8080|1883|[468]222)\b", lambda found: str(self.ports[int(found[1])]), text)
        if "sync_interval" in text and _nats_version() < (2, 10, 23):  # Debian 12's would refuse it
            text = text.replace("sync_interval: always", "")
        return text


def _nats_version():
    version = subprocess.check_output([require("nats-server"), "--version"], text=True)
    return tuple(map(int, re.findall(r"\d+", version)))
