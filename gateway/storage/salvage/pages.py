"""The pages of a database as of its last commit, read without SQLite, which refuses a bad header.

See https://sqlite.org/fileformat2.html. Nothing is written, and any byte may be garbage.
"""

import struct
from array import array
from collections import defaultdict
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from gateway.storage.files import check_is_ours, log_of
from gateway.storage.log_frames import PAGE_BYTES, committed_frames, read_at
from gateway.storage.reserve import size_of

_HEADER = struct.Struct(">24s36xi4xI")  # the fixed start, user version, application id
_START = b"SQLite format 3\0"
_PAYLOAD_FRACTIONS = bytes([64, 32, 32])
_MAP_ENTRY = struct.Struct(">BI")  # what the page is, and its parent
_MAP_ENTRIES = PAGE_BYTES // _MAP_ENTRY.size
_CHILD = 5
_NO_CHILD = 2**32 - 1
_LOCK_PAGE = 2**30 // PAGE_BYTES + 1


class PageFile(ExitStack):
    def __init__(self, path: Path, *, takes_older: bool = True) -> None:
        """With `takes_older`, a page whose last version is damaged in the log is read as it was before."""
        super().__init__()
        self._path = path
        self._takes_older = takes_older
        self._file, self._log = self._open(path), self._open(log_of(path))
        self._in_log: dict[int, int] = {}  # where the newest version of a page is
        self.count = size_of(path) // PAGE_BYTES
        self.outdated: set[int] = set()
        self.lacks_unknown_pages = False  # the log has lost a page together with its number
        for frame in committed_frames(log_of(path)):
            if frame.page is None:
                self.lacks_unknown_pages = True
            elif frame.is_sound:
                self._in_log[frame.page] = frame.offset
                self.outdated.discard(frame.page)
                self.count = frame.file_pages or max(self.count, frame.page)
            else:
                self.outdated.add(frame.page)

    def check_is_ours(self) -> None:
        """A sound header has the last word, whatever else this SQLite could not read."""
        start, version, application = _HEADER.unpack_from(self.read(1) or bytes(_HEADER.size))
        if start.startswith(_START) and start.endswith(_PAYLOAD_FRACTIONS):
            check_is_ours(self._path, application, version)

    def read(self, number: int) -> bytes:
        """Empty if it cannot be read."""
        if not 0 < number <= self.count or (number in self.outdated and not self._takes_older):
            return b""
        if number in self._in_log:
            return read_at(self._log, self._in_log[number], PAGE_BYTES)
        return read_at(self._file, (number - 1) * PAGE_BYTES, PAGE_BYTES)

    def may_be_child(self, number: int, parent: int) -> bool:
        return 0 < number <= self.count and self._parents[number] in (0, parent)

    def children_of(self, parent: int) -> list[int]:
        """By the pointer map, so the parent itself may be lost."""
        return self._children.get(parent, [])

    @cached_property
    def _parents(self) -> "array[int]":
        """Of each page, or 0 if unknown. Auto-vacuum keeps this map."""
        parents = array("I", [0]) * (self.count + _MAP_ENTRIES + 2)
        for place in range(2, self.count, _MAP_ENTRIES + 1):
            number = place + (place == _LOCK_PAGE)
            page = self.read(number)[: (_MAP_ENTRIES + place - number) * _MAP_ENTRY.size]
            if max(page[:: _MAP_ENTRY.size], default=0) <= _CHILD:
                for child, (kind, parent) in enumerate(_MAP_ENTRY.iter_unpack(page), number + 1):
                    parents[child] = parent if kind == _CHILD else _NO_CHILD if kind else 0
        return parents

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for child, parent in enumerate(self._parents[: self.count + 1]):
            children[parent].append(child)
        return children

    def _open(self, path: Path) -> BinaryIO | None:
        return self.enter_context(path.open("rb", buffering=0)) if path.exists() else None
