"""Noticing names that never come again, as when a device puts the time in a key, long before a limit."""

from collections.abc import Iterable

from msgspec import Struct
from structlog.typing import FilteringBoundLogger

from gateway.hub.series.catalog import Catalog
from gateway.hub.series.patterns import NamePatterns, SeriesPattern
from gateway.hub.series.readings import Reading

NOTICED_AFTER_MESSAGES = 200
_SAMPLES = 10


class RunawayNames(Struct):
    sensor: str
    metric: str
    series: int


class _Group(Struct, gc=False):
    """The series of one pattern that were made since the start."""

    series: int = 0
    token: str | None = None
    messages: int = 0  # in a row from that token, each of which made some
    samples: tuple[tuple[str, str, int], ...] = ()  # sensor, metric, and the time of its first reading


class Runaways:
    """It outlasts sleep."""

    def __init__(self, catalog: Catalog, log: FilteringBoundLogger) -> None:
        self._latest_of = catalog.latest_of
        self._log = log
        self._patterns = NamePatterns()
        self._groups: dict[SeriesPattern, _Group] = {}

    def pattern_of(self, sensor_id: str, metric: str) -> SeriesPattern:
        return self._patterns.of(sensor_id, metric, remember=False)

    def count_of(self, pattern: SeriesPattern) -> int:
        return self._groups[pattern].series if pattern in self._groups else 0

    def note_new(self, first_readings: Iterable[Reading], token: str | None, now: int) -> None:
        """Of the series that one message makes."""
        seen = set()
        for reading in first_readings:
            pattern = self._patterns.of(reading.sensor_id, reading.metric, remember=True)
            group = self._groups.setdefault(pattern, _Group())
            group.series += 1
            if pattern in seen:
                continue
            seen.add(pattern)
            group.messages, group.token = group.messages + 1 if token == group.token else 1, token
            if len(group.samples) < _SAMPLES:
                group.samples += ((reading.sensor_id, reading.metric, reading.ts or now),)
            if group.messages == NOTICED_AFTER_MESSAGES and self._is_runaway(group):
                self._log.warning("runaway_names", sensor=pattern.sensor, metric=pattern.metric, token=token)

    def find(self) -> list[RunawayNames]:
        found = [(pattern, group) for pattern, group in self._groups.items() if self._is_runaway(group)]
        return [RunawayNames(pattern.sensor, pattern.metric, group.series) for pattern, group in found]

    def _is_runaway(self, group: _Group) -> bool:
        """A fleet's names look alike too, but they come again."""
        heard_once = sum(
            (latest := self._latest_of(sensor_id, metric)) is not None and latest["ts"] == ts
            for sensor_id, metric, ts in group.samples
        )
        return group.messages >= NOTICED_AFTER_MESSAGES and heard_once > len(group.samples) / 2
