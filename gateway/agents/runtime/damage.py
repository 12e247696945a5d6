"""What happens to a damaged file of an instance or of the tokens, and what the owner is told."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import structlog

from gateway.access import Address, Tokens
from gateway.agents.runtime.instance import Instance
from gateway.limits import DAY
from gateway.logs import Throttle
from gateway.storage import Bulk, DamagedFile, DataFolder, StorageError
from gateway.storage.errors import cause_of
from gateway.storage.migrations import parts_of
from gateway.storage.salvage import Report, copy_bulk, finish_interrupted, read_reports, rebuild, set_aside
from gateway.times import now_ms

MAX_SALVAGES_A_DAY = 3  # of one file, that nobody has acknowledged. A disk that bad must not be filled.
_REMINDER_SECONDS = 3600
_RETRY_SECONDS = 5

log = structlog.get_logger()


class Damages:
    def __init__(self, folder: DataFolder, restart: Callable[[Instance], object]) -> None:
        finish_interrupted(folder)
        self._folder = folder
        self._reports = list(read_reports(folder))
        self._restart = restart
        self._copying: dict[Instance, asyncio.Task[None]] = {}
        self._throttle = Throttle()
        self._tokens_due = 0.0

    @property
    def unacknowledged(self) -> list[Report]:
        return [report for report in self._reports if not report.is_acknowledged]

    def address_of(self, report: Report) -> Address | None:
        """None for the tokens."""
        is_of_tokens = report.original == self._folder.access_file
        return None if is_of_tokens else Address(*self._folder.address_of(report.original))

    def place_of(self, report: Report) -> str:
        return report.folder.relative_to(self._folder.path).as_posix()

    def salvage_tokens(self, tokens: Tokens) -> bool:
        """On the event loop: the file is small, and nobody can be let in meanwhile."""
        if time.monotonic() < self._tokens_due:
            return False
        self._tokens_due = time.monotonic() + _RETRY_SECONDS
        self._check_is_rare(self._folder.access_file)
        if report := tokens.salvage():
            self._reports.append(report)
            self._tell("tokens_salvaged", report)
        return report is not None

    async def salvage(self, instance: Instance, damage: DamagedFile) -> None:
        """Once it has ended. In a cluster the file is only set aside, because the stream has it all."""
        database = instance.database
        self._check_is_rare(database.path)
        make = None if database.replica else partial(rebuild, database.path, database.schema)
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

    def _check_is_rare(self, path: Path) -> None:
        ages = [abs(now_ms() - report.found_at) for report in self.unacknowledged if report.original == path]
        if (recent := sum(age < DAY * 1000 for age in ages)) >= MAX_SALVAGES_A_DAY:
            raise DamagedFile(path, f"again, after {recent} salvages in a day")

    def _unfinished(self, address: Address) -> list[Report]:
        return [r for r in self._reports if r.is_copying and self.address_of(r) == address]

    async def _copy(self, instance: Instance, reports: list[Report]) -> None:
        with instance.hibernation.staying_awake():
            while reports and not instance.ending:
                try:
                    await self._copy_from(instance, reports[0])
                    reports.pop(0)
                except (StorageError, OSError, sqlite3.Error) as error:
                    if not instance.ending and self._throttle.allows(instance.address):
                        instance.log.error("history_copy_waiting", error=str(error))
                    await asyncio.sleep(_RETRY_SECONDS)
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
        about = {"hub": str(hub)} if (hub := self.address_of(report)) else {"file": report.file}
        log.error(event, **about, kept_in=str(report.folder), flaw=report.flaw, incomplete=report.incomplete)
