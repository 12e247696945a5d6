"""Sharing a few threads: hubs take turns, and so do the tokens within a hub."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple


class Asker(NamedTuple):
    hub: Path  # its file
    token: str | None  # its name, or None for the gateway itself


class Shares(NamedTuple):
    """How many at once."""

    total: int
    per_hub: int
    per_token: int  # over all hubs


class _Queue(deque[asyncio.Future[None]]):
    newest_is_next = False


class Turns:
    """Whoever waits has no room, so taking a turn at once never overtakes anybody."""

    def __init__(self, shares: Shares, *, in_order: bool) -> None:
        """Unless `in_order`, a token's oldest and newest go by turns.

        People share tokens. That way one of them need not wait for all of another's burst, and none starves.
        """
        self._shares = shares
        self._in_order = in_order
        self._running: list[Asker] = []
        self._waiting: dict[Path, dict[Asker, _Queue]] = {}  # both in the order of their next turns

    def has_room_for(self, asker: Asker) -> bool:
        return (
            len(self._running) < self._shares.total
            and sum(other.hub == asker.hub for other in self._running) < self._shares.per_hub
            and sum(other.token == asker.token for other in self._running) < self._shares.per_token
        )

    @asynccontextmanager
    async def turn(self, asker: Asker) -> AsyncIterator[None]:
        if self.has_room_for(asker):
            self._running.append(asker)
        else:
            await self._wait(asker)
        try:
            yield
        finally:
            self._end(asker)

    async def _wait(self, asker: Asker) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(asker.hub, {}).setdefault(asker, _Queue()).append(turn)
        try:
            await asyncio.shield(turn)
        except asyncio.CancelledError:
            if turn.done():
                self._end(asker)
            else:
                self._waiting[asker.hub][asker].remove(turn)
                self._forget_if_empty(asker)
            raise

    def _end(self, asker: Asker) -> None:
        self._running.remove(asker)
        while following := self._find_next():
            self._start(following)

    def _find_next(self) -> Asker | None:
        if len(self._running) == self._shares.total:
            return None
        return next((a for askers in self._waiting.values() for a in askers if self.has_room_for(a)), None)

    def _start(self, asker: Asker) -> None:
        askers = self._waiting[asker.hub] = self._waiting.pop(asker.hub)
        queue = askers[asker] = askers.pop(asker)
        (queue.pop() if queue.newest_is_next else queue.popleft()).set_result(None)
        queue.newest_is_next = not (self._in_order or queue.newest_is_next)
        self._running.append(asker)
        self._forget_if_empty(asker)

    def _forget_if_empty(self, asker: Asker) -> None:
        askers = self._waiting[asker.hub]
        if not askers[asker]:
            del askers[asker]
        if not askers:
            del self._waiting[asker.hub]
