"""The messages that one client publishes, from PUBLISH to their acknowledgement.

Nothing that was refused is ever acknowledged as a success. MQTT 5 has reason codes for that. The older
versions have none, so there a refused QoS 1 or 2 publish ends the connection. A message that is
delivered but not stored whole is no refusal: MQTT 5 is told, and the older versions carry on.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from gateway.mqtt.bridging import take_time
from gateway.mqtt.broker import Broker
from gateway.mqtt.builder import PacketBuilder
from gateway.mqtt.codec import encode
from gateway.mqtt.codec.packets import (
    V5,
    PacketType,
    Publish,
)
from gateway.mqtt.codec.properties import Property
from gateway.mqtt.codec.reasons import MqttError, Reason, protocol_error
from gateway.mqtt.messages import Drop, Message, check_properties
from gateway.mqtt.ports import Host, Wire
from gateway.mqtt.session import Session
from gateway.mqtt.topics import check_topic

CALL_PREFIX = "$rpc/"
_CLEARED_CHARACTERS = 64 * 1024  # of the topics that one connection is known to be allowed
_CHARACTERS_PER_ENTRY = 100


class _Verdict(Struct):
    """The place of one publish in the order of acknowledgements [MQTT-4.6.0-2]."""

    packet: Publish
    decided: bool = False
    refusal: MqttError | None = None


class PublishHandler:
    def __init__(
        self,
        version: int,
        session: Session,
        broker: Broker,
        host: Host,
        wire: Wire,
        builder: PacketBuilder,
        end: Callable[[MqttError], None],
    ) -> None:
        self.closed = False
        self._version = version
        self._session = session
        self._broker = broker
        self._host = host
        self._wire = wire
        self._builder = builder
        self._end = end
        self._owner, self._client_id = session.key
        self._cleared_topics: set[str] = set()
        self._cleared_characters = 0
        self._aliases: dict[int, str] = {}
        self._unreleased: set[int] = set()
        self._verdicts: deque[_Verdict] | None = None  # only once a call has been made

    def on_publish(self, packet: Publish) -> None:
        broker, session = self._broker, self._session
        if self._version == V5:
            self._apply_version_5_rules(packet)
        topic, qos = packet.topic, packet.qos
        is_cleared = topic in self._cleared_topics
        if not is_cleared:
            check_topic(topic)
        if qos == 2 and packet.packet_id in session.received:  # [MQTT-4.3.3-10]
            self._settle(packet, None)
            return

        message = Message(
            topic,
            packet.payload,
            qos,
            packet.retain,
            self._client_id,
            self._owner,
            packet.packet_id,
            packet.dup,
        )
        if packet.properties:
            message.take_properties(packet.properties, broker.clock.time())
            take_time(message)
        try:
            if not is_cleared:
                if topic.startswith(CALL_PREFIX):
                    self._on_call(packet, message)
                    return
                self._clear(topic)
            if packet.properties and broker.is_echo(message):
                self._settle(packet, None)
                return
            not_stored = broker.accept(message, session)
        except MqttError as refusal:
            broker.count_drop(session, Drop.PUBLISH_REFUSED, detail=str(refusal))
            self._settle(packet, refusal)
            return
        if not_stored and qos and self._version == V5:  # a failed PUBREC frees its packet id [MQTT-4.3.3-9]
            broker.route(message, session)
            self._settle(packet, not_stored)
            return
        if qos == 2:
            session.remember_received(packet.packet_id)
        broker.route(message, session, may_wait=True)
        if qos == 1 and not self._verdicts and not self.closed:
            self._wire.acknowledge(encode.puback(packet.packet_id))
        elif qos:
            self._settle(packet, None)

    def _clear(self, topic: str) -> None:
        """A connection's rights never change, so each of its topics need be checked only once."""
        if not self._host.may_publish(topic):
            raise MqttError(Reason.NOT_AUTHORIZED, f"this token may not publish to {topic!r}")
        if self._cleared_characters < _CLEARED_CHARACTERS:
            self._cleared_characters += len(topic) + _CHARACTERS_PER_ENTRY
            self._cleared_topics.add(topic)

    def on_release(self, packet_id: int) -> None:
        self._unreleased.discard(packet_id)
        is_known = self._session.forget_received(packet_id)
        self._wire.acknowledge(encode.second_step(self._version, PacketType.PUBCOMP, packet_id, is_known))

    def _apply_version_5_rules(self, packet: Publish) -> None:
        limits = self._broker.limits
        if packet.qos and packet.packet_id not in self._unreleased:
            open_count = (
                len(self._unreleased) + len(self._verdicts or ()) + self._wire.acknowledgements_waiting
            )
            if open_count >= limits.receive_maximum:  # [MQTT-3.3.4-7]
                raise MqttError(
                    Reason.RECEIVE_MAXIMUM_EXCEEDED, f"more than {limits.receive_maximum} messages in flight"
                )
        if not packet.properties:
            if not packet.topic:
                raise protocol_error("the publish has neither a topic nor a topic alias")
            return
        if Property.SUBSCRIPTION_ID in packet.properties:  # [MQTT-3.3.4-6]
            raise protocol_error("a client's publish carries a subscription identifier")
        check_properties(packet)

        alias = packet.properties.get(Property.TOPIC_ALIAS)
        if alias is not None and not 0 < alias <= limits.topic_aliases:  # [MQTT-3.3.2-8] [MQTT-3.3.2-9]
            raise MqttError(Reason.TOPIC_ALIAS_INVALID, f"topic aliases run from 1 to {limits.topic_aliases}")
        if alias and packet.topic:
            self._aliases[alias] = packet.topic
        elif not packet.topic:
            if alias not in self._aliases:
                raise protocol_error("the publish has neither a topic nor a known topic alias")
            packet.topic = self._aliases[alias]

    def _on_call(self, packet: Publish, message: Message) -> None:
        if not packet.qos:
            self._host.on_call(message, self._note)
            return
        verdict = _Verdict(replace(packet, payload=b""))
        if self._verdicts is None:
            self._verdicts = deque()
        self._verdicts.append(verdict)
        decide = partial(self._decide, verdict)
        if packet.qos == 1:
            self._host.on_call(message, decide)
            return

        # A QoS 2 call that is sent again while it runs, perhaps on a new connection, shares its outcome.
        session = self._session
        if packet.packet_id in session.open_calls:
            session.open_calls[packet.packet_id].append(decide)
            return

        def done(refusal: MqttError | None) -> None:
            if refusal is None:
                session.remember_received(packet.packet_id)
            for listener in session.open_calls.pop(packet.packet_id):
                listener(refusal)

        session.open_calls[packet.packet_id] = [decide]
        self._host.on_call(message, done)

    def _settle(self, packet: Publish, refusal: MqttError | None) -> None:
        if not packet.qos:
            self._note(refusal)
            return
        if not self._verdicts:
            self._acknowledge(packet, refusal)
        elif len(self._verdicts) < 0xFFFF:
            self._verdicts.append(_Verdict(replace(packet, payload=b""), True, refusal))
        else:
            raise protocol_error("more messages in flight than there are packet identifiers")

    def _note(self, refusal: MqttError | None) -> None:
        if refusal:
            self._host.on_refusal(refusal)

    def _decide(self, verdict: _Verdict, refusal: MqttError | None) -> None:
        verdict.decided, verdict.refusal = True, refusal
        while self._verdicts and self._verdicts[0].decided:
            first = self._verdicts.popleft()
            self._acknowledge(first.packet, first.refusal)

    def _acknowledge(self, packet: Publish, refusal: MqttError | None) -> None:
        if self.closed:
            return
        if refusal and self._version != V5:
            self._end(refusal)
        elif refusal:
            self._note(refusal)
            kind = PacketType.PUBACK if packet.qos == 1 else PacketType.PUBREC
            build = partial(encode.failed_ack, kind, packet.packet_id, refusal.reason)
            self._wire.acknowledge(self._builder.explained(build, refusal))
        elif packet.qos == 1:
            self._wire.acknowledge(encode.puback(packet.packet_id))
        else:
            self._unreleased.add(packet.packet_id)
            self._wire.send_after_commit(encode.ack(PacketType.PUBREC, packet.packet_id))
