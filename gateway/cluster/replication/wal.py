"""A commit as the pages that it changed, read from SQLite's write-ahead log.

Pages are the one form of a change that means the same on every node, whatever an agent's SQL did:
made a table, fired a trigger, or called `random()`. See https://sqlite.org/fileformat2.html#walformat.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard

_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # page size, salt
_FRAME_HEADER = struct.Struct(">II8s8x")  # page number, the file's pages if it ends a commit, salt
_PLACE = struct.Struct(">QI")  # where in the file, how many bytes


class Part(NamedTuple):
    """Some pages of a commit."""

    pages: bytes
    file_bytes: int  # after the commit, in its last part. Otherwise 0.


class LogReader:
    """Must read each commit before the next begins, which may overwrite it."""

    def __init__(self, database: Path, part_bytes: int) -> None:
        self._path = Path(f"{database}-wal")
        self._part_bytes = part_bytes
        self._salt = b""  # changes whenever SQLite starts the log again from its top
        self._offset = 0

    def read_commit(self) -> list[Part]:
        """Empty if it changed nothing."""
        with self._path.open("rb") as file:
            header = file.read(_LOG_HEADER.size)
            if len(header) < _LOG_HEADER.size:
                return []
            page_bytes, salt = _LOG_HEADER.unpack(header)
            if salt != self._salt:
                self._salt, self._offset = salt, _LOG_HEADER.size
            file.seek(self._offset)
            parts, pages = [], bytearray()
            for number, file_pages, page in _frames(file, page_bytes, salt):
                pages += _PLACE.pack((number - 1) * page_bytes, page_bytes) + page
                if file_pages or len(pages) >= self._part_bytes:
                    parts.append(Part(zstandard.compress(pages, 1), file_pages * page_bytes))
                    pages.clear()
                if file_pages:
                    self._offset = file.tell()
                    return parts
        return []  # any frames were of a transaction that was rolled back


def write_commit(file: BinaryIO, parts: list[Part]) -> None:
    """Into a database file that nothing has open. Doing it twice does no harm."""
    for part in parts:
        pages, position = memoryview(zstandard.decompress(part.pages)), 0
        while position < len(pages):
            offset, size = _PLACE.unpack_from(pages, position)
            position += _PLACE.size + size
            file.seek(offset)
            file.write(pages[position - size : position])
    file.truncate(parts[-1].file_bytes)


def _frames(file: BinaryIO, page_bytes: int, salt: bytes) -> Iterator[tuple[int, int, bytes]]:
    while len(frame := file.read(_FRAME_HEADER.size + page_bytes)) == _FRAME_HEADER.size + page_bytes:
        number, file_pages, its_salt = _FRAME_HEADER.unpack_from(frame)
        if its_salt != salt:  # left from before the log started again
            return
        yield number, file_pages, frame[_FRAME_HEADER.size :]
