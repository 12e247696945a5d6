"""The data folder: where each file lives, and the lock that keeps a second server out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import filelock

from gateway.storage.files import StorageError, make_private_folder

# Capitals are escaped too, so that `Shed` and `shed` differ on a file system that ignores case.
_UNSAFE = re.compile(r"[^a-z0-9_.-]|^\.")


class FolderInUse(StorageError):
    pass


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def access_file(self) -> Path:
        return self.path / "access.db"

    @property
    def local_access_file(self) -> Path:
        return self.path / "serving.json"

    def instance_file(self, agent: str, instance: str) -> Path:
        return self.path / "agents" / _escape(agent) / f"{_escape(instance)}.db"

    def instances(self, agent: str) -> list[str]:
        """The names of an agent's instances that have a file."""
        return sorted(unquote(file.stem) for file in (self.path / "agents" / _escape(agent)).glob("*.db"))

    def create(self) -> None:
        try:
            make_private_folder(self.path)
        except OSError as error:
            raise self._unwritable(error) from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock with the process, so a crash leaves none behind."""
        self.create()
        lock = filelock.FileLock(self.path / "gateway.lock", blocking=False, mode=0o600)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FolderInUse(
                f"another gateway is serving {self.path}: stop it, or choose another folder with --data"
            ) from None
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            yield
        finally:
            lock.release()

    def _unwritable(self, error: OSError) -> StorageError:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        return StorageError(f"cannot write to the data folder {self.path}: {cause}")


def _escape(name: str) -> str:
    return _UNSAFE.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name)
