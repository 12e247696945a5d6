"""Connections that are kept from one read to the next, since a new one must first parse the whole schema."""

import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakSet

from gateway.storage.files import readonly_uri

MAX_IDLE = 8  # over all files. Each has two descriptors, and up to 2 MB of pages.

_idle: list[tuple["ReadableFile", "ReadConnection"]] = []  # the longest unused first
_lock = threading.Lock()


class ReadConnection(sqlite3.Connection):
    def __init__(self, path: Path) -> None:
        super().__init__(readonly_uri(path), uri=True, isolation_level=None, check_same_thread=False)
        self._cursors = WeakSet[sqlite3.Cursor]()
        self.execute("PRAGMA temp_store = MEMORY")  # so that reads work on a full disk

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._cursors.add(cursor := super().execute(sql, parameters))
        return cursor

    def end_read(self) -> None:
        """A cursor that was left half read would hold the next read to the file as it was."""
        for cursor in self._cursors:
            cursor.close()
        self.rollback()


class ReadableFile:
    """A file for as long as its writer has it open. Later reads still work, but nothing of them is kept."""

    def __init__(self, path: Path, *, is_open: bool) -> None:
        self.path = path
        self.is_open = is_open
        self.on_close: set[Callable[[ReadableFile], None]] = set()  # for others that keep it open

    def take_connection(self) -> ReadConnection:
        with _lock:
            for index in reversed(range(len(_idle))):
                if _idle[index][0] is self:
                    return _idle.pop(index)[1]
        return ReadConnection(self.path)

    def give_back(self, connection: ReadConnection) -> None:
        connection.end_read()
        with _lock:
            if not self.is_open:
                connection.close()
                return
            _idle.append((self, connection))
            if len(_idle) > MAX_IDLE:
                _idle.pop(0)[1].close()

    def close(self) -> None:
        """Call before the writer closes: only the last connection moves the log into the file."""
        with _lock:
            self.is_open = False
            for entry in [entry for entry in _idle if entry[0] is self]:
                _idle.remove(entry)
                entry[1].close()
        for close in list(self.on_close):
            close(self)
