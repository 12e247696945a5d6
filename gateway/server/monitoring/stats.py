"""Adding up what all the instances hold and have done. It reads only memory, and so wakes none of them."""

import asyncio
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from operator import add

from msgspec import Struct

from gateway.agents.runtime.instance import Instance
from gateway.agents.runtime.registry import Registry
from gateway.mqtt import Drop
from gateway.tally import Tally

_INSTANCES_PER_TURN = 200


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
    tally: Tally = field(default_factory=Tally)
    drops: Counter[Drop] = field(default_factory=Counter)

    def add(self, tally: Tally, drops: Counter[Drop]) -> None:
        for name in Tally.__slots__:
            ours, theirs = getattr(self.tally, name), getattr(tally, name)
            total = list(map(add, ours, theirs)) if isinstance(ours, list) else ours + theirs
            setattr(self.tally, name, total)
        self.drops.update(drops)


@dataclass
class Count:
    totals: Totals  # since the gateway started
    instances: list[InstanceFigures] = field(default_factory=list)
    connections: Counter[str] = field(default_factory=Counter)  # by protocol

    def sum(self, figure: str) -> int:
        return sum(getattr(instance, figure) for instance in self.instances)


class Census:
    """Remembers the instances that it has seen, so that no total goes down when one of them ends."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._seen: dict[Tally, Counter[Drop]] = {}
        self._ended = Totals()
        self._counting = asyncio.Lock()

    async def take(self) -> Count:
        async with self._counting:
            instances = [instance for instance in self._registry.instances if hasattr(instance, "broker")]
            earlier, self._seen = self._seen, {i.database.tally: i.broker.drops for i in instances}
            for tally in earlier.keys() - self._seen.keys():
                self._ended.add(tally, earlier[tally])

            count = Count(deepcopy(self._ended))
            for number, instance in enumerate(instances, 1):
                count.totals.add(instance.database.tally, instance.broker.drops)
                count.instances.append(_figures(instance))
                count.connections.update(connection.protocol for connection in instance.connections)
                if number % _INSTANCES_PER_TURN == 0:
                    await asyncio.sleep(0)
            return count


def _figures(instance: Instance) -> InstanceFigures:
    database, broker = instance.database, instance.broker
    figures = InstanceFigures(
        name=str(instance.address),
        awake=instance.is_awake,
        failure=database.failure,
        connections=len(instance.connections),
        readings=database.tally.readings,
        uncommitted_bytes=database.gathered_bytes,
        sessions=len(broker.sessions),
        retained=len(broker.retained),
    )
    for session in broker.sessions:
        figures.subscriptions += len(session.subscriptions)
        figures.backlog_messages += session.waiting
        figures.backlog_bytes += session.backlog_bytes
    return figures
