"""A limit of a whole hub that no token can use up for the others."""

from collections import Counter


class Quota:
    """One token alone can have all of the limit. A reserve of half as much again is for the others.

    A token may hold twice what is still free. So the more it holds, the sooner it is stopped: beside
    one that has taken the whole limit a second can have a third of it, and a third token a ninth.
    """

    def __init__(self, limit: int) -> None:
        self.total = 0
        self.held: Counter[str] = Counter()  # by owner
        self._limit = limit

    def allows(self, owner: str, growth: int) -> bool:
        return growth <= 0 or self.held[owner] + growth <= 3 * self._limit - 2 * (self.total + growth)

    def add(self, owner: str, amount: int) -> None:
        self.total += amount
        self.held[owner] += amount
        if not self.held[owner]:
            del self.held[owner]
