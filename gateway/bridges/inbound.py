"""Topics from the other broker into a hub. Each is acknowledged there only after our commit.

The retain flag can say one of two things: "this is an old message", which must store no reading, or
"its device wants this kept". In MQTT 5 the bridge's own subscription takes the second meaning and no
old messages, and a short second connection fetches those. MQTT 3.1.1 has only the first meaning.
"""

import asyncio

from gateway.agents.runtime.instance import Instance
from gateway.agents.runtime.mqtt.scope import is_reserved
from gateway.bridges.upstream import Connected, Lost, Upstream
from gateway.mqtt import (
    Drop,
    Message,
    MqttError,
    Reason,
    RetainHandling,
    Session,
    Subscription,
    check_properties,
    check_topic,
    take_time,
)
from gateway.settings import BridgeSettings

# MQTT does not mark the end of the old messages.
_QUIET_SECONDS = 10
_DRAIN_CHECK_SECONDS = 0.05


class Inbound:
    """Lasts for one connection."""

    def __init__(
        self, settings: BridgeSettings, instance: Instance, session: Session, upstream: Upstream
    ) -> None:
        self._settings = settings
        self._instance = instance
        self._session = session
        self._upstream = upstream
        self._fetching: asyncio.Task[None] | None = None
        if settings.topics_in:
            # QoS 1, because paho would confirm a QoS 2 message while it is still only in memory.
            live = RetainHandling.DO_NOT_SEND
            upstream.subscribe([Subscription(f, 1, True, True, live) for f in settings.topics_in])

    def subscribed(self, refused: list[bool]) -> None:
        for topic_filter, is_refused in zip(self._settings.topics_in, refused, strict=False):
            if is_refused:
                self._instance.log.error("bridge_subscription_refused", filter=topic_filter)
        if self._settings.protocol == "5":
            self._fetching = self._instance.hooks.spawn(self._fetch_retained_when_drained())

    def receive(self, packet: Message) -> None:
        is_v5 = self._settings.protocol == "5"
        replayed = packet.retain and not is_v5
        if not is_v5 and self._instance.broker.retained.get(packet.topic):
            packet.retain = True  # or ours goes stale
        self._publish(packet, replayed=replayed)
        if packet.qos:
            self._instance.database.after_commit(lambda: self._upstream.acknowledge(packet))

    def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()

    async def _fetch_retained_when_drained(self) -> None:
        """An old message must not replace a newer one that waits to go out, or comes meanwhile."""
        while self._session.waiting:
            await asyncio.sleep(_DRAIN_CHECK_SECONDS)
        with self._instance.broker.retained.watching() as renewed:
            await self._fetch_retained(renewed)

    async def _fetch_retained(self, renewed: set[str]) -> None:
        loop = asyncio.get_running_loop()
        temporary = Upstream(self._settings, None, self._instance.limits)
        deadline = loop.time() + _QUIET_SECONDS
        try:
            while True:
                match await asyncio.wait_for(temporary.next_event(), deadline - loop.time()):
                    case Connected():
                        temporary.subscribe([Subscription(f, 1) for f in self._settings.topics_in])
                    case Message() as packet:
                        temporary.acknowledge(packet)  # it stays retained there
                        if packet.retain:
                            await self._instance.database.pause(through_failure=True)
                            if packet.topic not in renewed:
                                self._publish(packet, replayed=True)
                            deadline = loop.time() + _QUIET_SECONDS
                    case Lost(reason):
                        self._instance.log.warning("bridge_missed_retained", reason=reason)
                        return
        except TimeoutError:
            pass
        finally:
            await temporary.close()

    def _publish(self, packet: Message, *, replayed: bool) -> None:
        broker = self._instance.broker
        message = packet.received_from(*self._session.key, broker.clock.time())
        message.replayed = replayed
        take_time(message)
        kept = broker.retained.get(message.topic) if replayed else None
        if (kept and kept.payload == message.payload) or broker.is_echo(message):
            return
        try:
            check_topic(message.topic)
            check_properties(packet)
            if is_reserved(message.topic):
                raise MqttError(Reason.NOT_AUTHORIZED, f"{message.topic!r} is the gateway's own topic")
            broker.publish(message, self._session)
        except MqttError as refusal:
            # Left unacknowledged it would come again for ever, and hold up every other device.
            broker.count_drop(self._session, Drop.PUBLISH_REFUSED, detail=str(refusal))
