"""The `[topics]` settings."""

from typing import Self

from msgspec import Struct


class TopicSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def for_hub(self, hub: str) -> Self:
        return self
