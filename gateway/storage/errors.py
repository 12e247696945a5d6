"""What can be wrong with a file."""

import sqlite3
from pathlib import Path

from gateway.errors import Unavailable

DAMAGE_NAMES = {"SQLITE_CORRUPT", "SQLITE_CORRUPT_INDEX", "SQLITE_CORRUPT_SEQUENCE", "SQLITE_NOTADB"}
# Failures of the surroundings, which may pass. Any other would only come again.
_TRANSIENT_FAILURES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_READONLY,
}


class StorageError(Unavailable):
    pass


class NotReplicated(StorageError):
    """A cluster cannot store it for now."""


class DamagedFile(StorageError):
    def __init__(self, path: Path, flaw: str) -> None:
        super().__init__(f"{path.name} is damaged ({flaw}), and is kept as it is: see docs/guides/backups.md")
        self.flaw = flaw


def damage_behind(error: BaseException | None) -> str | None:
    """What SQLite found wrong with a file, if that caused this error."""
    while error and getattr(error, "sqlite_errorname", None) not in DAMAGE_NAMES:
        error = error.__context__
    return str(error) if error else None


def is_transient(error: BaseException | None) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, NotReplicated) or code in _TRANSIENT_FAILURES


def cause_of(error: OSError | sqlite3.Error) -> str:
    return getattr(error, "strerror", None) or str(error)
