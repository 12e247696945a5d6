"""Handing a user's own SQL to a worker process, which is kept for the next query."""

import atexit
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, Full, LifoQueue
from typing import Any

from gateway.errors import BadRequest, GatewayError, OverLimit, Unavailable
from gateway.hub.history import query_worker
from gateway.hub.history.views import TABLES_BEHIND_VIEWS, VIEWS
from gateway.limits import MIB, Limits
from gateway.storage import DamagedFile, StorageError
from gateway.storage.errors import DAMAGE_NAMES
from gateway.storage.files import readonly_uri

MAX_IDLE_WORKERS = 2

_FAILING_DISK = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class _Worker:
    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", query_worker.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the gateway
            )
        except OSError as error:
            raise Unavailable(f"Cannot start a process for the query: {error.strerror}") from None
        self.exchange(None)  # until it is ready, so that starting does not count against a query

    def exchange(self, request: dict[str, object] | None) -> tuple[str, Any]:
        assert self.process.stdin and self.process.stdout
        try:
            if request:
                pickle.dump(request, self.process.stdin)
                self.process.stdin.flush()
            kind, value = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return "ended", self.process.wait()
        return kind, value

    def cpu_seconds(self) -> float:
        import psutil  # slow to import, and every command loads this file

        try:
            times = psutil.Process(self.process.pid).cpu_times()
        except psutil.Error:
            return 0
        return times.user + times.system

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


_idle: LifoQueue[_Worker] = LifoQueue(MAX_IDLE_WORKERS)


class Query:
    """A `Read`."""

    def __init__(self, sql: str, limits: Limits) -> None:
        self._sql = sql
        self._limits = limits
        self._worker: _Worker | None = None  # while it works for this query
        self._cpu_before = 0.0
        self._is_interrupted = False
        self._changing = threading.Lock()

    def run(self, path: Path) -> list[dict[str, Any]]:
        request = {
            "uri": readonly_uri(path),
            "sql": self._sql,
            "views": list(VIEWS),
            "behind_views": list(TABLES_BEHIND_VIEWS),
            "seconds": self._limits.query_seconds,
            "rows": self._limits.query_rows,
            "temp_bytes": self._limits.query_temp_bytes,
        }
        worker = _take_worker()
        self._cpu_before = worker.cpu_seconds()
        self._worker = worker
        if self._is_interrupted:  # while the worker was starting
            self.interrupt()
        kind, value = worker.exchange(request)
        with self._changing:
            was_killed, self._worker = not self._worker, None
        if was_killed or kind == "ended":
            worker.close()
        else:
            _keep_worker(worker)
        if kind != "rows":
            raise self._error(path, kind, value)
        return list(value)

    def cpu_seconds(self) -> float:
        return worker.cpu_seconds() - self._cpu_before if (worker := self._worker) else 0

    def interrupt(self) -> None:
        self._is_interrupted = True
        with self._changing:
            if self._worker:
                self._worker.process.kill()
                self._worker = None

    def _error(self, path: Path, kind: str, value: Any) -> GatewayError:
        match kind, value:
            case "bad", _:
                return BadRequest(value)
            case "over", _:
                return OverLimit(value)
            case "failed", (name, cause) if name in DAMAGE_NAMES:
                return DamagedFile(path, cause)
            case "failed", (name, cause) if name.startswith(_FAILING_DISK):
                return StorageError(f"The query cannot use the hub's file or the temporary folder: {cause}")
            case "failed", (_, cause):
                return BadRequest(f"SQL error: {cause}")
            case "ended", query_worker.OUT_OF_TIME:
                return OverLimit(f"The query ran for over {self._limits.query_seconds} seconds")
            case "ended", query_worker.OUT_OF_DISK:
                return OverLimit(
                    f"The query needs over {self._limits.query_temp_bytes / MIB:g} MiB of temporary files: "
                    "check its joins, narrow it with WHERE, or use rollups"
                )
        return Unavailable(f"The query's process ended with the status {value}")


def _take_worker() -> _Worker:
    with suppress(Empty):
        while (worker := _idle.get_nowait()).process.poll() is not None:
            worker.close()
        return worker
    return _Worker()


def _keep_worker(worker: _Worker) -> None:
    try:
        _idle.put_nowait(worker)
    except Full:
        worker.close()


@atexit.register
def _close_idle_workers() -> None:
    while not _idle.empty():
        _idle.get().close()
