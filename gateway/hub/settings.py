"""The settings of hubs."""

from typing import Annotated, Self

from msgspec import Meta, Struct, structs

from gateway.hub.series.patterns import SeriesPattern
from gateway.hub.series.reports import Name

Days = Annotated[float, Meta(gt=0, le=100_000)]

MAX_RULES = 100


class _Periods(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None is for ever."""

    raw_days: Days | None = None
    rollup_days: Days | None = None

    def __post_init__(self) -> None:
        if self.rollup_days and (self.raw_days is None or self.raw_days > self.rollup_days):
            raise ValueError("rollup_days needs a raw_days that is no longer, as long charts use the rollups")


class RetentionRule(_Periods, frozen=True, kw_only=True):
    hub: Name | None = None
    sensor: Name = "*"  # this and the next as in SeriesPattern
    metric: Name = "*"

    def covers(self, sensor_id: str, metric: str) -> bool:
        pattern = SeriesPattern(self.sensor, self.metric)
        return pattern.matches_metric(metric) and pattern.matches_sensor(sensor_id)


class Retention(_Periods, frozen=True, kw_only=True):
    rules: Annotated[tuple[RetentionRule, ...], Meta(max_length=MAX_RULES)] = ()

    @property
    def deletes(self) -> bool:
        return any(periods.raw_days for periods in (self, *self.rules))

    def for_hub(self, hub: str) -> Self:
        return structs.replace(self, rules=tuple(rule for rule in self.rules if rule.hub in (None, hub)))

    def days_for(self, sensor_id: str, metric: str) -> tuple[float | None, float | None]:
        """Of its readings, and of its rollups. The first rule that covers a series decides both."""
        periods = next((rule for rule in self.rules if rule.covers(sensor_id, metric)), self)
        return periods.raw_days, periods.rollup_days
