"""How a command on this machine reaches a data folder's hubs, whether or not a gateway is serving it.

Whoever can read the folder can already make an admin token, so no token is asked for.
"""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)

import msgspec
from msgspec.structs import replace

from gateway.access import Grant, Role
from gateway.errors import NotFound, Unavailable
from gateway.server.core import Gateway, open_gateway
from gateway.server.listeners import Addresses, listening
from gateway.settings import Settings, Tls
from gateway.storage import DataFolder, FolderInUse

FOLDER_WAIT_SECONDS = 60
_RETRY_SECONDS = 0.1


class LocalAccess(msgspec.Struct):
    url: str
    token: str  # an admin's, which ends with the serving process
    viewer_token: str  # likewise, for a command that must not change anything
    is_serving: bool = True  # False: opened only for this command, and no device can connect


@contextmanager
def offering_local_access(gateway: Gateway, addresses: Addresses) -> Iterator[None]:
    path = gateway.folder.local_access_file
    with suppress(OSError):  # a full disk must not keep the gateway from starting
        path.unlink(missing_ok=True)
        gateway.folder.make_room_for_small_write()
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(msgspec.json.encode(_access(gateway, addresses)))
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


@asynccontextmanager
async def local_access(settings: Settings, *, create: bool = False) -> AsyncIterator[LocalAccess]:
    """The serving gateway, or else a dormant one on a free loopback port for as long as the block lasts."""
    folder = DataFolder(settings.data)
    if not create and not folder.access_file.exists():
        raise NotFound(f"{folder.path} holds no gateway data: name the folder with --data, or give --url")
    quiet = replace(
        settings,
        host="127.0.0.1",
        port=0,
        mqtt_port=0,
        allow_anonymous=False,
        tls=Tls(),
        bridges=(),
        cluster=None,
    )
    async with AsyncExitStack() as stack:
        try:
            gateway = await open_when_free(stack, folder, lambda: open_gateway(quiet, dormant=True))
        except FolderInUse:
            if not (access := _read_offer(folder)):
                raise _busy(folder) from None
        else:
            addresses = await stack.enter_async_context(listening(gateway))
            access = replace(_access(gateway, addresses), is_serving=False)
        yield access


async def open_when_free(
    stack: AsyncExitStack, folder: DataFolder, opening: Callable[[], AbstractAsyncContextManager[Gateway]]
) -> Gateway:
    """Waits for a command, or a gateway that is starting or stopping. `FolderInUse` if one is serving."""
    deadline, has_said = time.monotonic() + FOLDER_WAIT_SECONDS, False
    while True:
        try:
            return await stack.enter_async_context(opening())
        except FolderInUse:
            if _read_offer(folder):
                raise
        if time.monotonic() > deadline:
            raise _busy(folder)
        if not has_said:
            print(f"Waiting for {folder.path}, which another gateway command is using.", file=sys.stderr)
            has_said = True
        await asyncio.sleep(_RETRY_SECONDS)


def _access(gateway: Gateway, addresses: Addresses) -> LocalAccess:
    return LocalAccess(
        f"http://{addresses.http}",
        token=gateway.tokens.create_temporary(Grant("$local", Role.ADMIN)),
        viewer_token=gateway.tokens.create_temporary(Grant("$local-viewer", Role.VIEWER)),
    )


def _read_offer(folder: DataFolder) -> LocalAccess | None:
    try:
        return msgspec.json.decode(folder.local_access_file.read_bytes(), type=LocalAccess)
    except (OSError, ValueError):
        return None


def _busy(folder: DataFolder) -> Unavailable:
    return Unavailable(f"{folder.path} is busy with another command, or its gateway is starting or stopping")
