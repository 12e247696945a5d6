"""A data folder that was made by hand, or copied, may be open to the machine's other users."""

import os
import stat
from contextlib import suppress

import structlog

from gateway.storage import DataFolder

_OURS = ("access.db", "agents", "gateway.lock", "serving.json")  # and SQLite's files beside the first
_OTHERS = stat.S_IRWXG | stat.S_IRWXO

log = structlog.get_logger()


def make_private(folder: DataFolder) -> None:
    """A folder that holds other things too, such as a home folder, is left as it is around our files."""
    if os.name != "posix":
        return
    try:
        entries = list(folder.path.iterdir())
        ours = [path for path in entries if path.name.removesuffix("-wal").removesuffix("-shm") in _OURS]
        for path in ours:
            with suppress(FileNotFoundError):
                if (mode := path.stat().st_mode) & _OTHERS:
                    path.chmod(mode & ~_OTHERS)
        if ours == entries and (mode := folder.path.stat().st_mode) & _OTHERS:
            with suppress(PermissionError):  # a volume that root owns, in which our files are private now
                folder.path.chmod(mode & ~_OTHERS)
    except OSError as error:
        log.warning("data_not_private", path=error.filename, reason=error.strerror)
