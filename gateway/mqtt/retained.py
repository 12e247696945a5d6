"""The last retained message of each topic."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gateway.limits import Limits
from gateway.mqtt.messages import Message
from gateway.mqtt.ports import Clock, Store
from gateway.mqtt.reasons import MqttError, Reason
from gateway.mqtt.topics import TopicTree, tree_bytes


class RetainedMessages:
    def __init__(self, store: Store, clock: Clock, limits: Limits, stored: Iterable[Message]) -> None:
        self._store = store
        self._clock = clock
        self._limits = limits
        self._tree: TopicTree[Message] = TopicTree()
        self._watchers: dict[object, set[str]] = {}
        self._count = 0
        self._bytes = 0
        for message in stored:
            self._add(message)

    def __len__(self) -> int:
        return self._count

    def get(self, topic: str) -> Message | None:
        return self._tree.get(topic)

    def matching(self, topic_filter: str) -> list[Message]:
        now = self._clock.time()
        return [m for m in self._tree.topics_matching(topic_filter) if not _expired(m, now)]

    def check_room_for(self, message: Message) -> None:
        if not message.payload:
            return
        old = self._tree.get(message.topic)
        growth = _cost(message) - (_cost(old) if old else 0)
        if not old and self._count >= self._limits.retained_messages:
            raise MqttError(Reason.QUOTA_EXCEEDED, "the hub holds as many retained messages as it may")
        if growth > 0 and self._bytes + growth > self._limits.retained_bytes:
            raise MqttError(Reason.QUOTA_EXCEEDED, "the hub holds as many retained bytes as it may")

    @contextmanager
    def watching(self) -> Iterator[set[str]]:
        """Gives a set that gathers the topics that are updated during the block."""
        token = object()
        self._watchers[token] = set()
        try:
            yield self._watchers[token]
        finally:
            del self._watchers[token]

    def update(self, message: Message) -> None:
        for topics in self._watchers.values():
            topics.add(message.topic)
        old = self._tree.get(message.topic)
        if old:
            self._remove(old)
        if message.payload:
            self._add(message)
            self._store.save_retained(message)
        elif old:  # [MQTT-3.3.1-6]
            self._store.delete_retained(message.topic)

    def expiring(self) -> list[Message]:
        return [message for message in self._tree.values() if message.expires_at is not None]

    def remove_expired(self) -> None:
        now = self._clock.time()
        for message in [m for m in self._tree.values() if _expired(m, now)]:
            self._remove(message)
            self._store.delete_retained(message.topic)

    def _add(self, message: Message) -> None:
        self._tree[message.topic] = message
        self._count += 1
        self._bytes += _cost(message)

    def _remove(self, message: Message) -> None:
        del self._tree[message.topic]
        self._count -= 1
        self._bytes -= _cost(message)


def _cost(message: Message) -> int:
    return message.size + tree_bytes(message.topic)


def _expired(message: Message, now: float) -> bool:
    return message.expires_at is not None and message.expires_at <= now
