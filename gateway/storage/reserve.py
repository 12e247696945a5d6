"""Room set aside, so that files can be opened on a full disk.

Even to read a file, SQLite must make an index of its log beside it. So a hub that wakes, or a gateway
that starts, needs a little room. It comes out of the reserve, which is made up again when there is plenty.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_NAME = "gateway.reserve"
RESERVE_BYTES = 4 * 1024 * 1024
_INDEX_BYTES = 32 * 1024


def fill_reserve(folder: Path) -> None:
    """Writes nothing if it is whole."""
    reserve = folder / RESERVE_NAME
    with suppress(OSError):
        lacking = RESERVE_BYTES - size_of(reserve)
        if lacking > 0 and shutil.disk_usage(folder).free > lacking + RESERVE_BYTES:
            with os.fdopen(os.open(reserve, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
                file.write(os.urandom(lacking))  # zeros take no room on a disk that compresses


def make_room_to_open(path: Path) -> None:
    if size_of(Path(f"{path}-shm")) < _INDEX_BYTES:
        make_room(path, _INDEX_BYTES)


def make_room(path: Path, size: int) -> None:
    """If the disk lacks this much for a file in the data folder, take it from the reserve."""
    with suppress(OSError):
        if (lacking := size - shutil.disk_usage(path.parent).free) > 0:
            places = (folder / RESERVE_NAME for folder in path.parents[:3])
            if reserve := next(filter(Path.exists, places), None):
                os.truncate(reserve, max(size_of(reserve) - lacking, 0))


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
