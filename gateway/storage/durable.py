"""Making files and folders that are private, and that a power cut leaves whole or absent."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def make_private_folder(path: Path) -> None:
    if path.is_dir():
        return
    make_private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    sync_folder(path.parent)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Gives an empty draft, which becomes `path` as the block ends. Raises FileExistsError if that exists."""
    descriptor, name = tempfile.mkstemp(prefix=".gateway-", suffix=".partial", dir=path.parent)
    draft = Path(name)
    try:
        try:
            yield draft
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        _link_or_rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def replace_file(path: Path, data: bytes) -> None:
    """A power cut leaves the old contents or the new."""
    (draft := path.with_suffix(".new")).unlink(missing_ok=True)
    with new_file(draft) as file:
        file.write_bytes(data)
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A new file survives a power cut only once its folder has been synced too."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _link_or_rename(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # unlike a rename, it never replaces a file
    except OSError:  # FAT, as on a USB stick, has no links
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
        draft.rename(path)
