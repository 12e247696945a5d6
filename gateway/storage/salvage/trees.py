"""The records of one table or index, past any bad page of its b-tree.

Only pages that the tree or the pointer map leads to are read, so no deleted row comes back. One malformed
cell costs its whole page, because its neighbours may hold garbage that looks like values.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from gateway.storage.log_frames import PAGE_BYTES
from gateway.storage.salvage.pages import PageFile

Record = tuple[int | None, list[Any]]  # the rowid, and the stored values

_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_FILE_HEADER_BYTES = 100
_MIN_LOCAL = (PAGE_BYTES - 12) * 32 // 255 - 23
_MAX_LOCAL_IN_INDEX = (PAGE_BYTES - 12) * 64 // 255 - 23
_MAX_LOCAL_IN_TABLE = PAGE_BYTES - 35
_FIXED_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)  # by serial type
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7
_MALFORMED = (ValueError, IndexError, struct.error)


class _RowLost(Exception):
    """The page is sound, but what overflowed from this cell is not."""


class Tree:
    def __init__(self, file: PageFile, root: int, *, has_rowids: bool) -> None:
        self.is_whole = True  # as far as it has been read
        self._file = file
        self._root = root
        self._has_rowids = has_rowids
        self._kinds = (_TABLE_INTERIOR, _TABLE_LEAF) if has_rowids else (_INDEX_INTERIOR, _INDEX_LEAF)

    def __iter__(self) -> Iterator[Record]:
        for number in self.pages():
            yield from self.records_in(number)

    def pages(self) -> Iterator[int]:
        waiting, seen = [self._root], set()
        while waiting:
            if (number := waiting.pop()) in seen:
                continue
            seen.add(number)
            if number in self._file.outdated:
                self.is_whole = False
            try:
                children = self._children(number)
            except _MALFORMED:
                self.is_whole, children = False, self._file.children_of(number)
            else:
                yield number
            waiting += reversed(children)

    def records_in(self, number: int) -> list[Record]:
        records = []
        try:
            page, kind, cells = self._layout(number)
            for cell in cells if kind != _TABLE_INTERIOR else ():
                try:
                    records.append(self._record(page, cell + 4 * (kind == _INDEX_INTERIOR)))
                except _RowLost:
                    self.is_whole = False
        except _MALFORMED:
            self.is_whole = False
            return []
        return records

    def _layout(self, number: int) -> tuple[bytes, int, tuple[int, ...]]:
        page, start = self._file.read(number), _start(number)
        kind, count, content = struct.unpack_from(">B2xHH", page, start)
        pointers = start + (12 if kind == self._kinds[0] else 8)
        cells = struct.unpack_from(f">{count}H", page, pointers)
        if kind not in self._kinds or not pointers + 2 * count <= content <= min(cells, default=PAGE_BYTES):
            raise ValueError("not a page of this tree")
        return page, kind, cells

    def _children(self, number: int) -> list[int]:
        page, kind, cells = self._layout(number)
        if kind != self._kinds[0]:
            return []
        children = [struct.unpack_from(">I", page, at)[0] for at in (*cells, _start(number) + 8)]
        if not all(self._file.may_be_child(child, number) for child in children):
            raise ValueError("it points to a page that is not its own")
        return children

    def _record(self, page: bytes, at: int) -> Record:
        size, at = _varint(page, at)
        rowid, most = None, _MAX_LOCAL_IN_INDEX
        if self._has_rowids:
            (rowid, at), most = _varint(page, at), _MAX_LOCAL_IN_TABLE
            rowid -= rowid >> 63 << 64  # signed
        local = size
        if size > most:
            local = _MIN_LOCAL + (size - _MIN_LOCAL) % (PAGE_BYTES - 4)
            local = local if local <= most else _MIN_LOCAL
        payload = page[at : at + local]
        if len(payload) < local or size > self._file.count * PAGE_BYTES:
            raise ValueError("the cell does not fit")
        if local == size:
            return rowid, _values(payload)
        try:
            return rowid, _values(payload + self._overflow(page[at + local : at + local + 4], size - local))
        except _MALFORMED:
            raise _RowLost from None

    def _overflow(self, link: bytes, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            page = self._file.read(number := int.from_bytes(link))
            if not any(page) or number in self._file.outdated:
                raise ValueError("a page is missing, or wiped")
            link = page[:4]
            data += page[4:]
        if any(link):
            raise ValueError("the chain does not end")
        return bytes(data[:size])


def _start(number: int) -> int:
    return _FILE_HEADER_BYTES if number == 1 else 0


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Also gives where it ends."""
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    return value << 8 | data[at + 8], at + 9


@lru_cache(maxsize=1024)
def _fields(header: bytes) -> list[tuple[int, int, int]]:
    """The serial type, start and end of each value."""
    fields, (end, at) = [], _varint(header, 0)
    while at < len(header):
        kind, at = _varint(header, at)
        start, end = end, end + ((kind - 12) // 2 if kind >= 12 else _FIXED_SIZES[kind])
        fields.append((kind, start, end))
    return fields


def _values(payload: bytes) -> list[Any]:
    fields = _fields(payload[: _varint(payload, 0)[0]])
    if fields[-1][2] != len(payload):
        raise ValueError("the values do not fill the record")
    values: list[Any] = []
    for kind, start, end in fields:
        if kind in _CONSTANTS:
            values.append(_CONSTANTS[kind])
        elif kind < _FLOAT:
            values.append(int.from_bytes(payload[start:end], signed=True))
        elif kind == _FLOAT:
            values.append(struct.unpack_from(">d", payload, start)[0])
        else:
            values.append(payload[start:end].decode() if kind % 2 else payload[start:end])
    return values
