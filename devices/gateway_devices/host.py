"""This machine's real sensors. What a platform does not have, or will not show, is left out."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import psutil

from gateway_devices.readings import Reading

_GIB = 2**30
_CPU_SAMPLE_SECONDS = 0.2


class Host:
    def __init__(self) -> None:
        self._is_first = True

    def measure(self) -> list[Reading]:
        readings: list[Reading] = []
        for source in (self._processor, _memory, _disks, _temperatures):
            with suppress(OSError, psutil.Error):
                readings.extend(source())
        return readings

    def _processor(self) -> Iterator[Reading]:
        # The use since the last call, or over a short wait if there was none.
        used = psutil.cpu_percent(_CPU_SAMPLE_SECONDS if self._is_first else None)
        self._is_first = False
        yield Reading("cpu.used", used, "%")
        for minutes, load in zip((1, 5, 15), psutil.getloadavg(), strict=True):
            yield Reading(f"load.{minutes}m", round(load, 2))


def _memory() -> Iterator[Reading]:
    memory = psutil.virtual_memory()
    yield Reading("memory.used", memory.percent, "%")
    yield Reading("memory.available", round(memory.available / _GIB, 3), "GiB")


def _disks() -> Iterator[Reading]:
    """Each writable disk once, however often it is mounted. A container may list none, but has a root."""
    mounts: dict[str, str] = {}
    for partition in sorted(psutil.disk_partitions(), key=lambda partition: len(partition.mountpoint)):
        if partition.mountpoint == "/" or "ro" not in partition.opts.split(","):
            mounts.setdefault(partition.device, partition.mountpoint)
    for mount in sorted({*mounts.values(), *(["/"] if psutil.POSIX else [])}):
        with suppress(OSError):
            usage, name = psutil.disk_usage(mount), _slug(mount) or "root"
            yield Reading(f"disk.{name}.used", usage.percent, "%")
            yield Reading(f"disk.{name}.free", round(usage.free / _GIB, 3), "GiB")


def _temperatures() -> Iterator[Reading]:
    if not hasattr(psutil, "sensors_temperatures"):  # only Linux and FreeBSD have it
        return
    seen: Counter[str] = Counter()
    for chip, probes in psutil.sensors_temperatures().items():
        for probe in probes:
            name = ".".join(filter(None, ("temperature", _slug(chip), _slug(probe.label))))
            seen[name] += 1  # two drives of one make have the same labels
            if math.isfinite(probe.current):
                yield Reading(
                    name if seen[name] == 1 else f"{name}.{seen[name]}", round(probe.current, 1), "°C"
                )


def _slug(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")
