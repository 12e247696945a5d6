"""Making a data folder from a backup, whole or not at all.

The files are unpacked and checked in a folder inside it, because it may be a mount point, which cannot
be renamed into place. While that inner folder exists, nothing but another restore will use the outer one.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from gateway.errors import BadRequest
from gateway.storage.backup.archive import Manifest, read_manifest, unpack
from gateway.storage.durable import make_private_folder, sync_folder
from gateway.storage.errors import StorageError
from gateway.storage.folder import DataFolder

_HARMLESS = {"gateway.lock", "lost+found"}


def restore_folder(backup: Path, folder: DataFolder) -> Manifest:
    read_manifest(backup)
    is_new = not folder.path.exists()
    try:
        _check_is_empty(folder)  # before the lock leaves its file there
        with folder.locked():
            _check_is_empty(folder)
            try:
                return _fill(backup, folder)
            except BaseException:
                _discard_files(folder)
                shutil.rmtree(folder.unfinished_restore, ignore_errors=True)
                if is_new:
                    with suppress(OSError):
                        folder.lock_file.unlink(missing_ok=True)
                        folder.path.rmdir()
                raise
    except OSError as error:
        raise StorageError(f"cannot restore into {folder.path}: {error.strerror}") from error


def _check_is_empty(folder: DataFolder) -> None:
    is_ours_to_fill = not folder.path.exists() or folder.unfinished_restore.exists()
    if not is_ours_to_fill and {entry.name for entry in folder.path.iterdir()} - _HARMLESS:
        raise BadRequest(
            f"{folder.path} is not empty, and a restore overwrites nothing: "
            "move it aside, or choose another folder with --data"
        )


def _fill(backup: Path, folder: DataFolder) -> Manifest:
    staging = folder.unfinished_restore
    _discard_files(folder)
    shutil.rmtree(staging, ignore_errors=True)
    make_private_folder(staging)
    manifest = unpack(backup, staging)
    for entry in list(staging.iterdir()):
        entry.rename(folder.path / entry.name)
    sync_folder(folder.path)
    staging.rmdir()
    sync_folder(folder.path)
    return manifest


def _discard_files(folder: DataFolder) -> None:
    """Those that an unfinished restore had already moved into place."""
    if folder.unfinished_restore.exists():
        folder.access_file.unlink(missing_ok=True)
        shutil.rmtree(folder.path / "agents", ignore_errors=True)
