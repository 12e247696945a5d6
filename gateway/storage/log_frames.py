"""Reading a write-ahead log without SQLite, which takes any bad frame for its end and drops the rest unsaid.

A power cut can leave any frames of the last commit bad, and a failed commit leaves its frames behind. But a
frame that continues the checksum of a commit was written after that commit had been synced. So a bad frame
before it is damage. See https://sqlite.org/fileformat2.html#walformat.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

PAGE_BYTES = 4096  # in every file that we make

_LOG_HEADER = struct.Struct(">I12x8sII")  # magic, salt, checksum
_FRAME_HEADER = struct.Struct(">II8sII")  # page number, the file's pages if it ends a commit, salt, checksum
_FRAME_BYTES = _FRAME_HEADER.size + PAGE_BYTES
_BIG_ENDIAN = 0x377F0683

_Checksum = tuple[int, int]


class Frame(NamedTuple):
    page: int | None  # None if its header is damaged, or is left from before the log started again
    file_pages: int  # if it ends a commit. Otherwise 0.
    offset: int  # of the page's bytes
    is_sound: bool


def committed_frames(log: Path) -> list[Frame]:
    """Of the commits that were completed, whether or not they are still sound."""
    try:
        with log.open("rb", buffering=0) as file:
            frames = list(_frames(file, log.stat().st_size))
    except FileNotFoundError:
        return []
    synced = 0
    for count, (frame, following) in enumerate(pairwise(frames), 1):
        if frame.file_pages and following.is_sound:
            synced = count
    frames[synced:] = takewhile(lambda frame: frame.is_sound, frames[synced:])
    while frames and not frames[-1].file_pages:
        frames.pop()
    return frames


def is_damaged(log: Path) -> bool:
    def bad_frames() -> set[Frame]:
        return {frame for frame in committed_frames(log) if not frame.is_sound}

    # Twice, because another process may have been writing a frame just as it was read.
    return bool((bad := bad_frames()) and bad & bad_frames())


def read_at(file: BinaryIO | None, offset: int, size: int) -> bytes:
    """Empty if it cannot all be read."""
    if file:
        with suppress(OSError):  # a bad sector
            file.seek(offset)
            if len(data := file.read(size)) == size:
                return data
    return b""


def _frames(file: BinaryIO, size: int) -> Iterator[Frame]:
    header = read_at(file, 0, _LOG_HEADER.size) or bytes(_LOG_HEADER.size)
    magic, salt, first, second = _LOG_HEADER.unpack(header)
    words, before = ">II" if magic == _BIG_ENDIAN else "<II", (first, second)
    if _checksum(words, (0, 0), header[:-8]) != before:
        salt = None  # the first sound frame gives it
        yield Frame(None, 0, 0, is_sound=False)
    for offset in range(_LOG_HEADER.size, size - _FRAME_BYTES + 1, _FRAME_BYTES):
        data = read_at(file, offset, _FRAME_BYTES) or bytes(_FRAME_BYTES)
        page, file_pages, its_salt, first, second = _FRAME_HEADER.unpack_from(data)
        is_sound = False
        if page and salt in (None, its_salt):
            is_sound = _checksum(words, before, data[:8] + data[_FRAME_HEADER.size :]) == (first, second)
        if is_sound:
            salt = its_salt
        before = first, second
        if its_salt != salt:
            page, file_pages = None, 0
        yield Frame(page, file_pages, offset + _FRAME_HEADER.size, is_sound)


def _checksum(words: str, before: _Checksum, data: bytes) -> _Checksum:
    first, second = before
    for a, b in struct.iter_unpack(words, data):
        first = (first + a + second) & 0xFFFF_FFFF
        second = (second + b + first) & 0xFFFF_FFFF
    return first, second
