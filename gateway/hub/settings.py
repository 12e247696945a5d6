"""The settings of hubs."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Self

from msgspec import Meta, Struct, structs

from gateway.hub.series.patterns import SeriesPattern
from gateway.hub.series.reports import Name

Days = Annotated[float, Meta(gt=0, le=100_000)]

MAX_RULES = 100

_HUB_PATTERN = re.compile(r"[^#+/\s]+")
_MQTT_WILDCARD = re.compile(r"(?<!\[)[#+]")
_MQTT_FILTER = re.compile(r"((\+|[^#+*?/]*)/)*(\+|#|[^#+*?/]*)")


class _Periods(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None is for ever."""

    raw_days: Days | None = None
    rollup_days: Days | None = None

    def __post_init__(self) -> None:
        if self.rollup_days and (self.raw_days is None or self.raw_days > self.rollup_days):
            raise ValueError("rollup_days needs a raw_days that is no longer, as long charts use the rollups")


class RetentionRule(_Periods, frozen=True, kw_only=True):
    hub: Name = "*"
    sensor: Name = "*"  # this and the next as in SeriesPattern
    metric: Name = "*"

    def __post_init__(self) -> None:
        """A rule that is meant to keep something and covers nothing would lose it."""
        super().__post_init__()
        if not _HUB_PATTERN.fullmatch(self.hub):
            raise ValueError(f"{self.hub!r} is not a hub's name, or a pattern with * and ?")
        if _MQTT_WILDCARD.search(self.metric):
            raise ValueError(
                f"write * for any part of a metric, or [#] and [+] for those, not {self.metric!r}"
            )
        if _MQTT_WILDCARD.search(self.sensor) and not _MQTT_FILTER.fullmatch(self.sensor):
            raise ValueError(
                f"in {self.sensor!r}, + and # must be whole levels, # the last, and neither beside * or ?"
            )

    def is_for(self, hub: str) -> bool:
        return fnmatchcase(hub.casefold(), self.hub.casefold())

    def covers(self, sensor_id: str, metric: str) -> bool:
        pattern = SeriesPattern(self.sensor, self.metric)
        return pattern.matches_metric(metric) and pattern.matches_sensor(sensor_id)


class Retention(_Periods, frozen=True, kw_only=True):
    rules: Annotated[tuple[RetentionRule, ...], Meta(max_length=MAX_RULES)] = ()

    @property
    def deletes(self) -> bool:
        return any(periods.raw_days for periods in (self, *self.rules))

    def for_hub(self, hub: str) -> Self:
        return structs.replace(self, rules=tuple(rule for rule in self.rules if rule.is_for(hub)))

    def periods_for(self, sensor_id: str, metric: str) -> _Periods:
        """The first rule that covers a series decides both."""
        return next((rule for rule in self.rules if rule.covers(sensor_id, metric)), self)
