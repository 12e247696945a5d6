"""Sharing a few threads: hubs take turns, and so do the tokens within a hub."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple


class Requester(NamedTuple):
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
        self._running: list[Requester] = []
        self._waiting: dict[Path, dict[Requester, _Queue]] = {}  # both in the order of their next turns

    def has_room_for(self, requester: Requester) -> bool:
        return (
            len(self._running) < self._shares.total
            and sum(other.hub == requester.hub for other in self._running) < self._shares.per_hub
            and sum(other.token == requester.token for other in self._running) < self._shares.per_token
        )

    @asynccontextmanager
    async def turn(self, requester: Requester) -> AsyncIterator[None]:
        if self.has_room_for(requester):
            self._running.append(requester)
        else:
            await self._wait(requester)
        try:
            yield
        finally:
            self._end(requester)

    async def _wait(self, requester: Requester) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(requester.hub, {}).setdefault(requester, _Queue()).append(turn)
        try:
            await asyncio.shield(turn)
        except asyncio.CancelledError:
            if turn.done():
                self._end(requester)
            else:
                self._waiting[requester.hub][requester].remove(turn)
                self._forget_if_empty(requester)
            raise

    def _end(self, requester: Requester) -> None:
        self._running.remove(requester)
        while following := self._find_next():
            self._start(following)

    def _find_next(self) -> Requester | None:
        if len(self._running) == self._shares.total:
            return None
        return next(
            (a for requesters in self._waiting.values() for a in requesters if self.has_room_for(a)), None
        )

    def _start(self, requester: Requester) -> None:
        requesters = self._waiting[requester.hub] = self._waiting.pop(requester.hub)
        queue = requesters[requester] = requesters.pop(requester)
        (queue.pop() if queue.newest_is_next else queue.popleft()).set_result(None)
        queue.newest_is_next = not (self._in_order or queue.newest_is_next)
        self._running.append(requester)
        self._forget_if_empty(requester)

    def _forget_if_empty(self, requester: Requester) -> None:
        requesters = self._waiting[requester.hub]
        if not requesters[requester]:
            del requesters[requester]
        if not requesters:
            del self._waiting[requester.hub]
