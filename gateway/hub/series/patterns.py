"""Patterns of series: those that a user selects, ignores or deletes, and those that runaway names follow."""

import glob
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from gateway.mqtt import covers

_MAX_SIBLINGS = 1_000

_GENERATED = re.compile(
    r"(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r"|(?P<hex>(?<![0-9a-z])(?=[a-f]*[0-9])(?=[0-9]*[a-f])[0-9a-f]{6,}+(?![0-9a-z]))"
    r"|(?P<random>(?<![0-9a-z])(?=[a-z]*[0-9]+[a-z])[0-9a-z]{10,}+)"
    r"|(?P<long>(?=[-:T0-9]{6})[0-9]+(?:[-:T][0-9]+)*)"
    r"|(?P<number>[0-9]+(?:[-:T][0-9]+)*)",
    re.IGNORECASE,
)
_WILDCARDS = {
    "uuid": "????????-????-????-????-????????????",
    "hex": "*[0-9]*",
    "random": "??????????*",
    "long": "[0-9]?????*",  # a time, which must not take `pv_1` with it
    "number": "[0-9]*",
}


class Selection(NamedTuple):
    """Which series a download or a watcher asks for."""

    sensor: str | None = None  # an id, or a pattern with MQTT's + and #
    metric: str | None = None

    def includes(self, sensor_id: str, metric: str) -> bool:
        return self.metric in (None, metric) and (
            self.sensor is None or self.sensor == sensor_id or covers(self.sensor, sensor_id)
        )


class SeriesPattern(Struct, frozen=True):
    """Each part is a name, or a pattern with the shell's *, ? and [0-9]. `sensor` may use + and # instead."""

    sensor: str
    metric: str = "*"

    def matches_sensor(self, sensor_id: str) -> bool:
        return covers(self.sensor, sensor_id) or fnmatchcase(sensor_id, self.sensor)

    def matches_metric(self, metric: str) -> bool:
        return metric == self.metric or fnmatchcase(metric, self.metric)


class NamePatterns:
    """Finds the pattern that a name shares with others that differ only in a generated part."""

    def __init__(self) -> None:
        self._siblings: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)

    def of(self, sensor_id: str, metric: str, *, remember: bool) -> SeriesPattern:
        levels: tuple[str, ...] = ()
        for level in [*sensor_id.split("/"), metric]:
            general = _generalise(level)
            # A random word shows only by how many there are of it.
            siblings = self._siblings[levels] if remember else self._siblings.get(levels, set())
            if len(siblings) >= _MAX_SIBLINGS and general not in siblings:
                general = "*"
            elif remember:
                siblings.add(general)
            levels += (general,)
        return SeriesPattern("/".join(levels[:-1]), levels[-1])


@lru_cache(maxsize=1024)
def _generalise(level: str) -> str:
    return _GENERATED.sub(lambda match: _WILDCARDS[match.lastgroup or ""], glob.escape(level))
