"""The settings of hubs."""

from typing import Annotated

from msgspec import Meta, Struct

Days = Annotated[float, Meta(gt=0, le=100_000)]


class Retention(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None is for ever."""

    raw_days: Days | None = None
    rollup_days: Days | None = None

    def __post_init__(self) -> None:
        if self.rollup_days and (self.raw_days is None or self.raw_days > self.rollup_days):
            raise ValueError("rollup_days needs a raw_days that is no longer, as long charts use the rollups")
