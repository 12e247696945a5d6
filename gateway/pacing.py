"""Long loops that let other clients be served meanwhile."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from time import perf_counter
from typing import TypeVar

# Short, because an acknowledgement takes several turns of the event loop.
TURN_SECONDS = 0.002
_SLICE_ITEMS = 1_000

T = TypeVar("T")


async def paced(items: Iterable[T], pause: Callable[[], Awaitable[None]] | None = None) -> AsyncIterator[T]:
    """Anything may change between two items, so give it a copy, and expect an item to be out of date.

    A loop that writes should `pause` for its commit, or others' acknowledgements would wait for a long one.
    """
    turn_ends = perf_counter() + TURN_SECONDS
    for item in items:
        if perf_counter() >= turn_ends:
            await asyncio.sleep(0)
            if pause:
                await pause()
            turn_ends = perf_counter() + TURN_SECONDS
        yield item


def paced_slices(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """For items that each take too little time to be worth a look at the clock."""
    return paced(items[start : start + _SLICE_ITEMS] for start in range(0, len(items), _SLICE_ITEMS))
