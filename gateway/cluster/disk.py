"""Whether this node's disk is fit to hold hubs."""

import os
import shutil
import sqlite3
import tempfile
import time
from pathlib import Path

import structlog

from gateway.limits import MIB
from gateway.storage.errors import cause_of

GRACE_SECONDS = 2.0  # a fault that passes sooner moves nothing
# A test write can succeed where a hub's fail, so the node stays out for longer each time.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5.0, 600.0
_FULL_BYTES = 64 * 1024
_TEST_BYTES = MIB
_DISK_ERRORS = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY}

log = structlog.get_logger()


class Disk:
    def __init__(self, folder: Path) -> None:
        self.problem: str | None = None
        self._folder = folder
        self._failing_since: float | None = None
        self._pause_seconds = _FIRST_PAUSE_SECONDS
        self._paused_until = 0.0

    def note_error(self, error: BaseException | None) -> None:
        """One that kept a hub from opening, whether or not the disk caused it."""
        if isinstance(error, OSError | sqlite3.Error):
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if isinstance(error, OSError) or code in _DISK_ERRORS:
                self._fail(f"cannot write to disk: {cause_of(error)}")

    def note_commits(self, failure: str | None) -> None:
        """Why some hub's commit is failing now, if any is."""
        if not failure:
            self._failing_since = None
        elif self._failing_since is None:
            self._failing_since = time.monotonic()
        elif time.monotonic() - self._failing_since > GRACE_SECONDS:
            self._fail(failure)

    def check(self) -> None:
        """It blocks, and writes only while the disk has a problem."""
        try:
            if not self.problem:
                if shutil.disk_usage(self._folder).free < _FULL_BYTES:
                    self._fail("cannot write to disk: the disk is full")
            elif self._failing_since is None and time.monotonic() > self._paused_until:
                with tempfile.TemporaryFile(dir=self._folder, buffering=0) as file:
                    has_room = file.write(os.urandom(_TEST_BYTES)) == _TEST_BYTES
                    os.fsync(file.fileno())
                if has_room:
                    self.problem = None
                    log.info("node_disk_recovered")
        except OSError as error:
            self.note_error(error)

    def _fail(self, problem: str) -> None:
        if self.problem:
            return
        now = time.monotonic()
        if now > self._paused_until + _LONGEST_PAUSE_SECONDS:
            self._pause_seconds = _FIRST_PAUSE_SECONDS
        self.problem, self._paused_until = problem, now + self._pause_seconds
        self._pause_seconds = min(2 * self._pause_seconds, _LONGEST_PAUSE_SECONDS)
        log.error("node_disk_failing", error=problem)
