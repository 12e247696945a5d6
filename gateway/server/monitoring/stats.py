"""Totals over all instances, and the event loop's lag. Only memory is read, so no instance is woken."""

import asyncio
import time
from bisect import bisect_left
from collections import Counter, deque
from copy import deepcopy
from dataclasses import dataclass, field, fields
from operator import add

from msgspec import Struct

from gateway.agents.runtime.instance import Instance
from gateway.agents.runtime.registry import Registry
from gateway.counters import Counters
from gateway.mqtt import Drop

_INSTANCES_PER_TURN = 200

LAG_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds
_PROBE_SECONDS = 0.25


class InstanceFigures(Struct, rename="camel"):
    name: str
    awake: bool
    failure: str | None
    connections: int
    readings: int
    uncommitted_bytes: int
    sessions: int = 0
    subscriptions: int = 0
    retained: int = 0
    backlog_messages: int = 0
    backlog_bytes: int = 0


@dataclass
class Totals:
    counters: Counters = field(default_factory=Counters)
    drops: Counter[Drop] = field(default_factory=Counter)

    def add(self, counters: Counters, drops: Counter[Drop]) -> None:
        for name in (each.name for each in fields(Counters)):
            ours, theirs = getattr(self.counters, name), getattr(counters, name)
            total = list(map(add, ours, theirs)) if isinstance(ours, list) else ours + theirs
            setattr(self.counters, name, total)
        self.drops.update(drops)


@dataclass
class Stats:
    totals: Totals  # since the gateway started
    instances: list[InstanceFigures] = field(default_factory=list)
    connections: Counter[str] = field(default_factory=Counter)  # by protocol

    def sum(self, figure: str) -> int:
        return sum(getattr(instance, figure) for instance in self.instances)


class StatsCollector:
    """Remembers the instances that it has seen, so that no total goes down when one of them ends."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._seen: dict[Counters, Counter[Drop]] = {}
        self._ended = Totals()
        self._lock = asyncio.Lock()

    async def collect(self) -> Stats:
        async with self._lock:
            instances = [instance for instance in self._registry.instances if hasattr(instance, "broker")]
            earlier, self._seen = self._seen, {i.counters: i.broker.drops for i in instances}
            for counters in earlier.keys() - self._seen.keys():
                self._ended.add(counters, earlier[counters])

            stats = Stats(deepcopy(self._ended))
            for number, instance in enumerate(instances, 1):
                stats.totals.add(instance.counters, instance.broker.drops)
                stats.instances.append(_figures(instance))
                stats.connections.update(connection.protocol for connection in instance.connections)
                if number % _INSTANCES_PER_TURN == 0:
                    await asyncio.sleep(0)
            return stats


def _figures(instance: Instance) -> InstanceFigures:
    database, broker = instance.database, instance.broker
    figures = InstanceFigures(
        name=str(instance.address),
        awake=instance.hibernation.is_awake,
        failure=database.failure,
        connections=len(instance.connections),
        readings=instance.counters.readings,
        uncommitted_bytes=database.gathered_bytes,
        sessions=len(broker.sessions),
        retained=len(broker.retained),
    )
    for session in broker.sessions:
        figures.subscriptions += len(session.subscriptions)
        figures.backlog_messages += session.waiting
        figures.backlog_bytes += session.backlog_bytes
    return figures


class LoopLag:
    """How late the event loop runs a timer, which is how long any client may have had to wait."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.probes = [0] * (len(LAG_BUCKETS) + 1)  # by the first bucket that holds their lag
        self._recent = deque([0.0], maxlen=int(60 / _PROBE_SECONDS))

    @property
    def worst_of_last_minute(self) -> float:
        return max(self._recent)

    async def measure(self) -> None:
        """Runs for as long as the gateway does."""
        while True:
            due = time.monotonic() + _PROBE_SECONDS
            await asyncio.sleep(_PROBE_SECONDS)
            lag = max(time.monotonic() - due, 0)
            self.seconds += lag
            self.probes[bisect_left(LAG_BUCKETS, lag)] += 1
            self._recent.append(lag)
