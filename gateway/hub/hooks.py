"""What a subclass of SensorHub can set or override, besides any agent's hooks."""

from collections.abc import Sequence
from typing import ClassVar

from gateway.agents import Agent
from gateway.hub.decoders import Decoder
from gateway.hub.series.readings import Reading


class HubHooks(Agent):
    decoders: ClassVar[Sequence[Decoder]] = ()  # tried before the built-in ones

    def on_readings(self, readings: Sequence[Reading], now: int) -> None:
        """Gets live readings that have become the latest of their series, in the commit that stores them.

        Those that are late, repeated, imported or part of a backlog are left out. A `ts` of None
        means `now`.
        """
