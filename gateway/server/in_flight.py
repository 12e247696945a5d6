"""HTTP has no lasting connection to count calls on, so they are counted by token."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from gateway.agents.connections.dispatch import Call
from gateway.errors import OverLimit


class TooManyRequests(OverLimit):
    status = 429


class InFlight:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._requests: Counter[str] = Counter()
        self._calls: WeakValueDictionary[str, set[Call]] = WeakValueDictionary()

    @contextmanager
    def request(self, token_name: str) -> Iterator[None]:
        if max(self._requests[token_name], len(self._calls.get(token_name, ()))) >= self._limit:
            raise TooManyRequests(f"This token has {self._limit} calls in flight")
        self._requests[token_name] += 1
        try:
            yield
        finally:
            self._requests[token_name] -= 1
            if not self._requests[token_name]:
                del self._requests[token_name]

    def calls_of(self, token_name: str) -> set[Call]:
        """A method goes on after its caller has hung up, and counts until it ends."""
        return self._calls.setdefault(token_name, set())
