"""A JetStream key-value bucket, followed by asking for what is new."""

import threading
from collections.abc import Callable

from gateway.cluster.jetstream import JetStream, key_of, name_of


class Bucket:
    """`on_change` gets each name with its value, which is empty once it has been deleted."""

    def __init__(self, nats: JetStream, name: str, on_change: Callable[[str, bytes], object]) -> None:
        self._nats = nats
        self._name = name
        self._on_change = on_change
        self._revisions: dict[str, int] = {}
        self._seen = 0
        self._refreshing = threading.Lock()

    def refresh(self) -> None:
        with self._refreshing:
            while stored := self._nats.next(f"KV_{self._name}", f"$KV.{self._name}.>", self._seen):
                name = name_of(stored.subject.rpartition(".")[2])
                self._on_change(name, stored.data)
                self._revisions[name] = self._seen = stored.sequence

    def revision(self, name: str) -> int:
        return self._revisions.get(name, 0)

    def put(self, name: str, value: bytes, *, replacing: int | None = None) -> int:
        """Gives the new revision. Raises Conflict if the one before it is not `replacing`."""
        return self._nats.append(f"$KV.{self._name}.{key_of(name)}", value, replacing)

    def start_over(self) -> None:
        with self._refreshing:
            self._revisions, self._seen = {}, 0
