"""What happens to an instance whose file is damaged, and what its owner is told until they have seen it."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from gateway.access import Address
from gateway.agents.instance import Instance
from gateway.limits import DAY
from gateway.logs import Throttle
from gateway.storage import Bulk, DamagedFile, DataFolder, Repair, StorageError
from gateway.storage.errors import cause_of
from gateway.storage.migrations import parts_of
from gateway.storage.salvage import Report, copy_bulk, finish_interrupted, read_reports, rebuild, set_aside
from gateway.times import now_ms

MAX_SALVAGES_A_DAY = 3  # of one instance, that nobody has acknowledged. A disk that bad must not be filled.
_REMINDER_SECONDS = 3600
_COPY_RETRY_SECONDS = 5

_MQTT_REPAIR = Repair(
    """
    -- A client that is told that its session is there would not subscribe again.
    DELETE FROM mqtt_sessions WHERE 'mqtt_subscriptions' IN temp.incomplete;
    DELETE FROM mqtt_subscriptions WHERE session NOT IN (SELECT id FROM mqtt_sessions);
    DELETE FROM mqtt_received WHERE session NOT IN (SELECT id FROM mqtt_sessions);
    DELETE FROM mqtt_deliveries
    WHERE session NOT IN (SELECT id FROM mqtt_sessions) OR message NOT IN (SELECT id FROM mqtt_messages);
    DELETE FROM mqtt_messages WHERE id NOT IN (SELECT message FROM mqtt_deliveries)
    """
)

log = structlog.get_logger()


class Damages:
    def __init__(self, folder: DataFolder, restart: Callable[[Instance], object]) -> None:
        finish_interrupted(folder)
        self._folder = folder
        self._reports = list(read_reports(folder))
        self._restart = restart
        self._copying: dict[Instance, asyncio.Task[None]] = {}
        self._throttle = Throttle()

    @property
    def unacknowledged(self) -> list[Report]:
        return [report for report in self._reports if not report.is_acknowledged]

    def address_of(self, report: Report) -> Address:
        return Address(*self._folder.address_of(report.folder.with_name(report.file)))

    async def salvage(self, instance: Instance, damage: DamagedFile) -> None:
        """Once it has ended. In a cluster the file is only set aside, because the stream has it all."""
        database = instance.database
        recent = [
            report
            for report in self.unacknowledged
            if self.address_of(report) == instance.address and abs(now_ms() - report.found_at) < DAY * 1000
        ]
        if len(recent) >= MAX_SALVAGES_A_DAY:
            raise DamagedFile(database.path, f"again, after {len(recent)} salvages in a day")
        make = None if database.replica else partial(rebuild, database.path, (_MQTT_REPAIR, database.schema))
        try:
            report = await asyncio.to_thread(set_aside, database.path, damage, make)
        except (OSError, sqlite3.Error) as error:
            raise StorageError(f"cannot salvage {database.path.name}: {cause_of(error)}") from error
        self._reports.append(report)
        self._tell("hub_salvaged", report)

    def resume_copying(self, instance: Instance) -> None:
        if instance not in self._copying and (reports := self._unfinished(instance.address)):
            task = self._copying[instance] = asyncio.create_task(self._copy(instance, reports))
            task.add_done_callback(lambda _: self._copying.pop(instance))

    async def keep_reminding(self) -> None:
        while True:
            for report in self.unacknowledged:
                self._tell("damage_unacknowledged", report)
            await asyncio.sleep(_REMINDER_SECONDS)

    def close(self) -> None:
        for task in self._copying.values():
            task.cancel()

    def _unfinished(self, address: Address) -> list[Report]:
        return [r for r in self._reports if r.is_copying and self.address_of(r) == address]

    async def _copy(self, instance: Instance, reports: list[Report]) -> None:
        with instance.staying_awake():
            while reports and not instance.ending:
                try:
                    await self._copy_from(instance, reports[0])
                    reports.pop(0)
                except (StorageError, OSError, sqlite3.Error) as error:
                    if not instance.ending and self._throttle.allows(instance.address):
                        instance.log.error("history_copy_waiting", error=str(error))
                    await asyncio.sleep(_COPY_RETRY_SECONDS)
        if not instance.ending:
            self._restart(instance)  # to read the latest values again, now from all of the history

    async def _copy_from(self, instance: Instance, report: Report) -> None:
        for bulk in parts_of(instance.database.schema, Bulk):
            incomplete = await copy_bulk(instance.database, report.folder, bulk)
            report.incomplete = sorted(incomplete.union(report.incomplete))
        report.is_copying = False
        with suppress(OSError):  # the hub's own file knows that nothing is left
            await asyncio.to_thread(report.save, report.folder)
        instance.log.warning("history_copied", incomplete=report.incomplete)

    def _tell(self, event: str, report: Report) -> None:
        hub, kept_in = str(self.address_of(report)), str(report.folder)
        log.error(event, hub=hub, kept_in=kept_in, flaw=report.flaw, incomplete=report.incomplete)
