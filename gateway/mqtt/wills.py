"""Wills: the messages that the broker publishes for clients whose connection is lost (section 3.1.2.5)."""

from collections.abc import Callable

from gateway.mqtt.codec.packets import Message
from gateway.mqtt.codec.properties import Property
from gateway.mqtt.messages import Will
from gateway.mqtt.ports import Clock, SessionKey, Store, Timer
from gateway.mqtt.quota import Quota

# A client that was connected when the gateway stopped is not at fault. It gets this long to return.
RESTART_GRACE_SECONDS = 120


class Wills:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        publish: Callable[[Message], None],
        stored: dict[SessionKey, Will],
        memory: Quota,
    ) -> None:
        self._store = store
        self._clock = clock
        self._publish = publish
        self._memory = memory
        self._wills = dict(stored)
        self._timers: dict[SessionKey, Timer] = {}
        for key, will in stored.items():
            memory.add(key[0], _size(will.packet))
            if will.due_at is None:
                self._publish_in(max(RESTART_GRACE_SECONDS, _delay(will)), key)
            else:
                self._publish_in(will.due_at - clock.time(), key)

    def __len__(self) -> int:
        return len(self._wills)

    def has_room_for(self, key: SessionKey, packet: Message) -> bool:
        old = self._wills.get(key)
        return self._memory.allows(key[0], _size(packet) - (_size(old.packet) if old else 0))

    def client_connected(self, key: SessionKey, packet: Message | None, *, resumed: bool) -> None:
        old = self._wills.get(key)
        if old and old.due_at is not None and not resumed:  # its session has ended: [MQTT-3.1.2-8]
            self._publish_now(key)
        self.discard(key)  # [MQTT-3.1.3-9]
        if packet:
            self._wills[key] = Will(packet)
            self._memory.add(key[0], _size(packet))
            self._store.save_will(key, self._wills[key])

    def client_lost(self, key: SessionKey, session_expiry: int) -> None:
        if (will := self._wills.get(key)) is None:
            return
        if delay := min(_delay(will), session_expiry):
            will.due_at = self._clock.time() + delay
            self._store.save_will(key, will)
            self._publish_in(delay, key)
        else:
            self._publish_now(key)

    def review(self, may_publish: Callable[[str, str], bool]) -> None:
        for key, will in list(self._wills.items()):
            if not may_publish(key[0], will.packet.topic):
                self.discard(key)

    def discard(self, key: SessionKey) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if will := self._wills.pop(key, None):
            self._memory.add(key[0], -_size(will.packet))
            self._store.delete_will(key)

    def _publish_in(self, seconds: float, key: SessionKey) -> None:
        self._timers[key] = self._clock.call_later(seconds, lambda: self._publish_now(key))

    def _publish_now(self, key: SessionKey) -> None:
        message = self._wills[key].packet.received_from(*key, self._clock.time())
        message.is_will = True
        self.discard(key)  # [MQTT-3.1.2-10]
        self._publish(message)


def _size(packet: Message) -> int:
    return packet.received_from("", "", 0).size


def _delay(will: Will) -> int:
    return int(will.packet.properties.get(Property.WILL_DELAY, 0))
