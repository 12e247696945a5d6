"""Bringing the readings of a diverged copy into the hub that went on without it.

Two histories of pages cannot be merged. Readings can, because an import skips those that a hub has.
"""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import structlog

from gateway.access import HUB_AGENT, Address
from gateway.cluster.recovery.copies import DIVERGED
from gateway.errors import GatewayError, Unavailable
from gateway.hub.history.reads.exports import Pages
from gateway.hub.series.patterns import Selection
from gateway.hub.series.records import Record
from gateway.storage import DataFolder
from gateway.storage.files import reading

T = TypeVar("T")
Import = Callable[[Address, list[Record]], Awaitable[object]]

_MERGED = "-merged"  # beside a copy whose readings need not be sent again
_BATCH = 500

log = structlog.get_logger()


async def merge_diverged(folder: DataFolder, import_readings: Import) -> None:
    """After Unavailable, call it again."""
    for kept in map(DataFolder, sorted(folder.path.glob(f"{DIVERGED}/*"))):
        for name in kept.instances(HUB_AGENT):
            address, file = Address(HUB_AGENT, name), kept.instance_file(HUB_AGENT, name)
            if not (mark := Path(f"{file}{_MERGED}")).exists():
                refused = await _merge(address, file, import_readings)
                log.warning("diverged_readings_merged", hub=str(address), refused=refused)
                mark.touch(mode=0o600)


async def _merge(address: Address, file: Path, import_readings: Import) -> int:
    """Gives the number of readings that the hub refused."""

    def read(query: Callable[[sqlite3.Connection], T]) -> T:
        with reading(file) as connection:
            return query(connection)

    async def send(records: list[Record]) -> int:
        try:
            await import_readings(address, records)
        except Unavailable:
            raise
        except GatewayError:  # an import is all or nothing, so one bad reading would keep out the rest
            half = len(records) // 2
            return await send(records[:half]) + await send(records[half:]) if half else 1
        return 0

    pages = await asyncio.to_thread(read, lambda c: Pages(c, Selection(None, None), 0, 2**62))
    refused = 0
    while pages.has_more:
        records = (await asyncio.to_thread(read, pages.read_next)).records()
        for start in range(0, len(records), _BATCH):
            refused += await send(records[start : start + _BATCH])
    return refused
