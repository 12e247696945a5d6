"""Sending a checked file to a hub."""

import asyncio
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import msgspec

from gateway.client import HttpClient
from gateway.errors import OverLimit
from gateway.hub.series.records import Batch, Imported, Record
from gateway.importing.source import Source

BATCH_READINGS = 5_000


class Upload:
    def __init__(self, client: HttpClient) -> None:
        self.total = Imported()
        self._client = client
        self._batch_size = BATCH_READINGS

    async def send(self, source: Source) -> None:
        batches = source.batches()
        if source.reader.is_wide:
            batches = _with_hub_spelling(batches, await self._client.call("listSensors"))
        records = chain.from_iterable(map(Batch.records, batches))

        def next_batch() -> list[Record]:
            return list(islice(records, self._batch_size))

        # On a thread, so that one batch is read while the gateway commits the one before.
        batch = await asyncio.to_thread(next_batch)
        while batch:
            _, batch = await asyncio.gather(self._store(batch), asyncio.to_thread(next_batch))

    async def _store(self, batch: list[Record]) -> None:
        try:
            outcome = msgspec.convert(await self._client.call("importReadings", batch), Imported)
        except OverLimit:  # the gateway's limits may be lower than ours, and it has stored none of these
            if len(batch) == 1:
                raise
            half = len(batch) // 2
            self._batch_size = min(self._batch_size, half)
            await self._store(batch[:half])
            await self._store(batch[half:])
        else:
            self.total.new += outcome.new
            self.total.known += outcome.known
            self.total.expired += outcome.expired


def _with_hub_spelling(batches: Iterator[Batch], sensors: list[dict[str, Any]]) -> Iterator[Batch]:
    """The column `Temperature` continues the metric `temperature`, if the sensor has that."""
    metrics = {sensor["sensorId"]: sensor["metrics"] for sensor in sensors}
    spellings = {(sensor, name.casefold()): name for sensor, names in metrics.items() for name in names}

    @lru_cache(maxsize=BATCH_READINGS)
    def spell(sensor: str, name: str) -> str:
        return name if name in metrics.get(sensor, ()) else spellings.get((sensor, name.casefold()), name)

    return (batch._replace(metrics=list(map(spell, batch.sensor_ids, batch.metrics))) for batch in batches)
