"""The last retained message of each topic."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gateway.limits import Limits
from gateway.mqtt.codec.packets import Message
from gateway.mqtt.codec.reasons import NotStoredError, Reason
from gateway.mqtt.ports import Clock, Store
from gateway.mqtt.quota import Quota
from gateway.mqtt.topics import TopicTree, tree_bytes


class RetainedMessages:
    def __init__(self, store: Store, clock: Clock, limits: Limits, stored: Iterable[Message]) -> None:
        self._store = store
        self._clock = clock
        self._tree: TopicTree[Message] = TopicTree()
        self._watchers: dict[object, set[str]] = {}
        self._count = Quota(limits.retained_messages)
        self._bytes = Quota(limits.retained_bytes)
        for message in stored:
            self._add(message)

    def __len__(self) -> int:
        return self._count.total

    def count_by_owner(self) -> dict[str, int]:
        return dict(self._count.held)

    def get(self, topic: str) -> Message | None:
        return self._tree.get(topic)

    def matching(self, topic_filter: str) -> list[Message]:
        now = self._clock.time()
        return [m for m in self._tree.topics_matching(topic_filter) if not _expired(m, now)]

    def lack_of_room(self, message: Message) -> NotStoredError | None:
        """Why the message cannot be retained, if it cannot."""
        if not message.payload:
            return None
        old = self._tree.get(message.topic)
        if not self._count.allows(message.owner, 0 if old else 1):
            what = "messages"
        elif not self._bytes.allows(message.owner, _cost(message) - (_cost(old) if old else 0)):
            what = "bytes"
        else:
            return None
        return NotStoredError(Reason.QUOTA_EXCEEDED, f"this token has as many retained {what} as it may")

    @contextmanager
    def watching(self) -> Iterator[set[str]]:
        """Gives a set that gathers the topics that are updated during the block."""
        token = object()
        self._watchers[token] = set()
        try:
            yield self._watchers[token]
        finally:
            del self._watchers[token]

    def update(self, message: Message) -> NotStoredError | None:
        """A message that does not fit still clears its topic, which would otherwise give an old value."""
        for topics in self._watchers.values():
            topics.add(message.topic)
        error, old = self.lack_of_room(message), self._tree.get(message.topic)
        if message.payload and not error:
            if old:
                self._remove(old)
            self._add(message)
            self._store.save_retained(message)
        elif old:  # [MQTT-3.3.1-6]
            self.clear(old)
        return error

    def clear(self, message: Message) -> bool:
        """False if it is no longer the retained message of its topic."""
        if self._tree.get(message.topic) is not message:
            return False
        self._remove(message)
        self._store.delete_retained(message.topic)
        return True

    def expiring(self) -> list[Message]:
        return [message for message in self._tree.values() if message.expires_at is not None]

    def remove_expired(self) -> None:
        now = self._clock.time()
        for message in [m for m in self._tree.values() if _expired(m, now)]:
            self.clear(message)

    def _add(self, message: Message) -> None:
        self._tree[message.topic] = message
        self._count.add(message.owner, 1)
        self._bytes.add(message.owner, _cost(message))

    def _remove(self, message: Message) -> None:
        del self._tree[message.topic]
        self._count.add(message.owner, -1)
        self._bytes.add(message.owner, -_cost(message))


def _cost(message: Message) -> int:
    return message.size + tree_bytes(message.topic)


def _expired(message: Message, now: float) -> bool:
    return message.expires_at is not None and message.expires_at <= now
