"""What has arrived and is not read yet."""

import asyncio
from collections import deque
from typing import Generic, TypeVar

from gateway.errors import GatewayError, OverLimit
from gateway.limits import MIB

T = TypeVar("T")

MAX_UNREAD = 10_000
MAX_UNREAD_BYTES = 64 * MIB


class Inbox(Generic[T]):
    """Past its limits it drops the oldest, and tells the reader so. The socket is never held up."""

    def __init__(self) -> None:
        self._items: deque[tuple[T, int]] = deque()
        self._bytes = 0
        self._dropped = 0
        self._ending: GatewayError | None = None
        self._arrived = asyncio.Event()

    def put(self, item: T, size: int) -> None:
        while self._items and (len(self._items) >= MAX_UNREAD or self._bytes + size > MAX_UNREAD_BYTES):
            self._take()
            self._dropped += 1
        self._items.append((item, size))
        self._bytes += size
        self._arrived.set()

    def end(self, error: GatewayError) -> None:
        """Readers get this error, after whatever has arrived."""
        self._ending = error
        self._arrived.set()

    async def get(self) -> T:
        while not self._items:
            if self._ending:
                raise copy_error(self._ending)
            self._arrived.clear()
            await self._arrived.wait()
        if dropped := self._dropped:
            self._dropped = 0
            raise OverLimit(f"messages came faster than they were read, and {dropped} were dropped")
        return self._take()

    def _take(self) -> T:
        item, size = self._items.popleft()
        self._bytes -= size
        return item


def copy_error(error: GatewayError) -> GatewayError:
    """A copy to raise, as one error raised many times gathers every traceback."""
    return type(error)(*error.args)
