"""Moving a damaged file into a folder beside it, and the report that is kept there.

All is prepared in `<file>-salvage/`. Until the report is in it, the damaged file has not moved, and the
work starts again after a crash. From then on only renames are left, and a crash only interrupts them.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from gateway.limits import MIB
from gateway.storage.durable import make_private_folder, replace_file, sync_folder
from gateway.storage.errors import DamagedFile
from gateway.storage.files import SALVAGE_REPORT, erase_file, log_of, log_size, salvage_folder
from gateway.storage.folder import DataFolder
from gateway.storage.reserve import make_room, size_of
from gateway.times import now_ms

UNKNOWN_TABLES = "*"  # in a report: any table may lack its last changes

_DRAFT = "new.partial"
_ACKNOWLEDGED = "acknowledged"
_MOST_FROM_RESERVE = 3 * MIB


class Report(msgspec.Struct, rename="camel", dict=True):
    file: str  # its name
    id: str  # the name of the folder that it is kept in
    found_at: int
    flaw: str
    incomplete: list[str] = []  # tables that have lost rows, or may have
    is_copying: bool = False

    def kept_beside(self, path: Path) -> "Report":
        self.folder = path.with_name(self.id)
        return self

    @property
    def original(self) -> Path:
        return self.folder.with_name(self.file)

    @property
    def is_acknowledged(self) -> bool:
        """Deleting the folder counts too."""
        return (self.folder / _ACKNOWLEDGED).exists() or not self.folder.exists()

    def acknowledge(self) -> None:
        (self.folder / _ACKNOWLEDGED).touch(mode=0o600)
        sync_folder(self.folder)

    def save(self, folder: Path) -> None:
        replace_file(folder / SALVAGE_REPORT, msgspec.json.format(msgspec.json.encode(self)))


def set_aside(path: Path, damage: DamagedFile, rebuild: Callable[[Path, Report], None] | None) -> Report:
    """`rebuild` makes the file that takes its place. No connection may be writing to it."""
    work = salvage_folder(path)
    if not (work / SALVAGE_REPORT).exists():
        shutil.rmtree(work, ignore_errors=True)
        report = Report(path.name, _unused_name(path), now_ms(), damage.flaw).kept_beside(path)
        make_room(path, min(size_of(path) + log_size(path) + MIB // 2, _MOST_FROM_RESERVE))
        try:
            make_private_folder(work)
            if rebuild:
                rebuild(work / _DRAFT, report)
                with (work / _DRAFT).open("r+b") as draft:
                    os.fsync(draft.fileno())
            report.save(work)
        except BaseException:
            shutil.rmtree(work, ignore_errors=True)
            raise
    return _finish(work)


def finish_interrupted(folder: DataFolder) -> None:
    """Before the instances are listed, since one may have no file at the moment."""
    for report in _find_reports(folder, salvage_folder(Path("*.db")).name):
        with suppress(OSError):  # then the file counts as damaged, and it is tried again
            _finish(report.parent)


def read_reports(folder: DataFolder) -> Iterator[Report]:
    for file in _find_reports(folder, "*.damaged-*"):
        with suppress(OSError, ValueError):
            yield _read(file.parent)


def _find_reports(folder: DataFolder, pattern: str) -> list[Path]:
    places = ("", "agents/*/")  # of the tokens, and of instances
    return sorted(file for place in places for file in folder.path.glob(f"{place}{pattern}/{SALVAGE_REPORT}"))


def _finish(work: Path) -> Report:
    report = _read(work)
    path, draft = work.with_name(report.file), work / _DRAFT
    has_moved = not draft.exists() and (work / "moved").exists()
    if not has_moved:
        for file in (log_of(path), path):
            if file.exists() and not (work / file.name).exists():
                file.rename(work / file.name)
        (work / "moved").touch(mode=0o600)
        sync_folder(work)
        erase_file(path)  # what is left of it, such as the index of its log
        if draft.exists():
            draft.rename(path)
            sync_folder(path.parent)
    work.rename(report.folder)
    sync_folder(path.parent)
    return report


def _read(folder: Path) -> Report:
    return msgspec.json.decode((folder / SALVAGE_REPORT).read_bytes(), type=Report).kept_beside(folder)


def _unused_name(path: Path) -> str:
    name = f"{path.stem[:200]}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    while path.with_name(name).exists():
        name += "+"
    return name
