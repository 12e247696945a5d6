"""How the system's limit on open files is shared between instances and connections."""

import sys
from contextlib import suppress

from gateway.limits import Limits

if sys.platform != "win32":
    import resource

_FILES_PER_INSTANCE = 3
_SPARE_FILES = 128  # for listeners, readers, bridges and notifications


def raise_file_limit() -> None:
    """Each connection is a file, and the usual soft limit is only 1,024."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 65_536 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def room_for_awake_instances(limits: Limits) -> int:
    """Most files must be left for sockets."""
    return min(limits.awake_instances, _file_limit() // 8)


def room_for_connections(limits: Limits) -> int:
    """They must never take the files that a commit needs."""
    files = _file_limit()
    left = files - room_for_awake_instances(limits) * _FILES_PER_INSTANCE - _SPARE_FILES
    return min(limits.connections, max(left, files // 8))


def _file_limit() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if files == resource.RLIM_INFINITY else files
