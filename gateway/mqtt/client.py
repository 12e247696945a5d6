"""The rules of one network connection, from its CONNECT to its end.

Nothing that was refused is ever acknowledged as a success. MQTT 5 has reason codes for that. The older
versions have none, so there a refused QoS 1 or 2 publish ends the connection.
"""

import secrets
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gateway.mqtt import encode
from gateway.mqtt.broker import Broker
from gateway.mqtt.builder import PacketBuilder
from gateway.mqtt.messages import Delivery, Drop, Message, check_response_topic
from gateway.mqtt.packets import (
    V5,
    V31,
    Ack,
    Connect,
    Disconnect,
    Packet,
    PacketType,
    Ping,
    Publish,
    Subscribe,
    Unsubscribe,
)
from gateway.mqtt.ports import Host, Timer, Wire
from gateway.mqtt.properties import Property
from gateway.mqtt.reasons import FIRST_FAILURE, MqttError, Reason, protocol_error
from gateway.mqtt.session import Session
from gateway.mqtt.subscribing import subscribe_in_steps
from gateway.mqtt.topics import SHARE_PREFIX, check_topic

CALL_PREFIX = "$rpc/"
MAX_CLIENT_ID_CHARACTERS = 1024
_KEEP_ALIVE_GRACE = 1.5  # [MQTT-3.1.2-22]
_TURN_SECONDS = 0.02
_LAST_CHANCE_SECONDS = 0.05
_PUBACK = PacketType.PUBACK
_FINISHED = object()


class _Verdict(Struct):
    """The place of one publish in the order of acknowledgements [MQTT-4.6.0-2]."""

    packet: Publish
    decided: bool = False
    refusal: MqttError | None = None


class Client:
    """Raises MqttError if the CONNECT is refused. `start` then joins the broker and answers it."""

    _session: Session

    def __init__(self, connect: Connect, owner: str, broker: Broker, host: Host, wire: Wire) -> None:
        _check_connect(connect, host)
        self.version = connect.version
        self.client_id = connect.client_id or f"auto-{secrets.token_hex(8)}"  # [MQTT-3.1.3-6]
        self.window: int = min(
            connect.properties.get(Property.RECEIVE_MAXIMUM, 0xFFFF), broker.limits.deliveries_in_flight
        )
        self.ended = False
        self.unfinished: tuple[Iterator[None], Iterator[Packet]] | None = None
        self.paused = False  # set while the gateway is not reading, which is not the client's silence

        self._connect = replace(connect, password=None)
        self._owner = owner
        self._broker = broker
        self._host = host
        self._wire = wire
        self._builder = PacketBuilder(connect, broker)
        self._started = False
        self._aliases: dict[int, str] = {}
        self._unreleased: set[int] = set()
        self._verdicts: deque[_Verdict] | None = None  # only while a call is running
        self._last_heard = 0.0
        self._watchdog: Timer | None = None

    def start(self) -> None:
        connect, limits = self._connect, self._broker.limits
        asked_expiry = connect.properties.get(Property.SESSION_EXPIRY, 0)
        if self.version != V5 and not connect.clean_start:
            asked_expiry = limits.session_seconds
        expiry = min(asked_expiry, limits.session_seconds)
        key = (self._owner, self.client_id)
        changes_disk = expiry or self._broker.is_persistent(key)  # if only by clearing a session
        self._session, resumed = self._broker.connect(
            key,
            self,
            clean_start=connect.clean_start,
            expiry=expiry,
            will=connect.will,
        )
        self._session.is_bridge = connect.is_bridge
        self._started = True

        properties: dict[Property, Any] = {
            Property.RECEIVE_MAXIMUM: limits.receive_maximum,
            Property.MAXIMUM_PACKET_SIZE: limits.packet_bytes,
            Property.TOPIC_ALIAS_MAXIMUM: limits.topic_aliases,
        }
        if expiry != asked_expiry:
            properties[Property.SESSION_EXPIRY] = expiry
        if not connect.client_id:  # [MQTT-3.2.2-16]
            properties[Property.ASSIGNED_CLIENT_ID] = self.client_id
        present = resumed and self.version != V31
        send = self._wire.send_after_commit if changes_disk else self._wire.send
        send(encode.connack(self.version, Reason.SUCCESS, properties, session_present=present))
        if connect.keep_alive:
            self._last_heard = self._broker.clock.monotonic()
            self._watch_keep_alive()
        self._session.pump()

    def receive(self, packets: Iterator[Packet]) -> None:
        """Handle the packets of one read. Then call `work` for as long as something is `unfinished`."""
        now = self._broker.clock.monotonic
        self._last_heard = now()
        try:
            for packet in packets:
                if self.ended:
                    return
                match packet:
                    case Publish():
                        self._on_publish(packet)
                    case Ack():
                        self._on_ack(packet)
                    case Ping():
                        self._wire.send_ahead(encode.PINGRESP)
                    case Subscribe():
                        self.unfinished = self._on_subscribe(packet), packets
                        return
                    case Unsubscribe():
                        self._on_unsubscribe(packet)
                    case Disconnect():
                        self._on_disconnect(packet)
                if now() - self._last_heard > _TURN_SECONDS and not self.ended:  # others are waiting
                    self.unfinished = iter(()), packets
                    return
        except MqttError as error:
            self.end(error)

    def work(self) -> None:
        """Take one short step of a long job. After its last, go on with the packets that came behind it."""
        if self.unfinished:
            steps, packets = self.unfinished
            self._last_heard = self._broker.clock.monotonic()
            if next(steps, _FINISHED) is _FINISHED:
                self.unfinished = None
                self.receive(packets)

    def drained(self) -> None:
        """The wire is no longer congested."""
        if self._started and not self.ended:
            self._session.pump()

    def end(self, error: MqttError) -> None:
        """End the connection from our side."""
        if self.ended:
            return
        if not self._started:
            self._wire.send(refuse_connect(self.version, error))
        elif self.version == V5:
            build = partial(encode.disconnect, error.reason)
            self._wire.acknowledge(self._builder.explained(build, error, always=True))
        self._finish(error, publish_will=True)

    def connection_lost(self) -> None:
        if not self.ended:
            self._finish(MqttError(Reason.UNSPECIFIED_ERROR, "the connection dropped"), publish_will=True)

    def is_subscribed_to(self, *filters: str) -> bool:
        return self._started and not self._session.subscriptions.keys().isdisjoint(filters)

    def notify(self, message: Message) -> None:
        """Send a QoS 0 message to this connection alone, in turn with its other deliveries."""
        if self._started and not self.ended:
            self._session.deliver(Delivery(message, 0))

    def reply(self, message: Message, *, after_commit: bool) -> None:
        """Send a QoS 0 message to this connection alone, ahead of any deliveries that are waiting."""
        if self.ended:
            return
        if (packet := self._builder.private(message)) is None:
            self._broker.count_drop(self._session, Drop.TOO_LARGE_FOR_CLIENT)
        elif after_commit:
            self._wire.send_after_commit(packet)
        else:
            self._wire.send(packet)

    # As the session's Receiver

    @property
    def congested(self) -> bool:
        return self._wire.congested

    def may_receive(self, topic_or_filter: str) -> bool:
        return self._host.may_subscribe(topic_or_filter)

    def send_publish(self, delivery: Delivery, packet_id: int = 0, dup: bool = False) -> bool:
        if (packet := self._builder.publish(delivery, packet_id, dup)) is None:
            return False
        # A subscriber must not see what its publisher may yet have to send again.
        if delivery.message.qos:
            self._wire.send_after_commit(packet)
        else:
            self._wire.send(packet)
        return True

    def send_release(self, packet_id: int) -> None:
        self._wire.send_after_commit(encode.ack(PacketType.PUBREL, packet_id))

    # Messages from the client

    def _on_publish(self, packet: Publish) -> None:
        if self.version == V5:
            self._apply_version_5_rules(packet)
        check_topic(packet.topic)
        if packet.qos == 2 and packet.packet_id in self._session.received:  # [MQTT-4.3.3-10]
            self._settle(packet, None)
            return

        message = Message.from_packet(packet, self.client_id, self._broker.clock.time())
        if packet.topic.startswith(CALL_PREFIX):
            self._on_call(packet, message)
            return
        try:
            if not self._host.may_publish(packet.topic):
                raise MqttError(Reason.NOT_AUTHORIZED, f"this token may not publish to {packet.topic!r}")
            if message.properties and self._broker.is_echo(message):
                self._settle(packet, None)
                return
            self._broker.accept(message)
        except MqttError as refusal:
            self._broker.count_drop(self._session, Drop.PUBLISH_REFUSED, detail=str(refusal))
            self._settle(packet, refusal)
            return
        if packet.qos == 2:
            self._session.remember_received(packet.packet_id)
        self._broker.route(message, self._session)
        self._settle(packet, None)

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
        check_response_topic(packet)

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
        if self.ended:
            return
        if refusal and self.version != V5:
            self.end(refusal)
        elif refusal:
            self._note(refusal)
            kind = _PUBACK if packet.qos == 1 else PacketType.PUBREC
            build = partial(encode.failed_ack, kind, packet.packet_id, refusal.reason)
            self._wire.acknowledge(self._builder.explained(build, refusal))
        elif packet.qos == 1:
            self._wire.acknowledge(encode.ack(_PUBACK, packet.packet_id))
        else:
            self._unreleased.add(packet.packet_id)
            self._wire.send_after_commit(encode.ack(PacketType.PUBREC, packet.packet_id))

    def _on_ack(self, ack: Ack) -> None:
        session = self._session
        if ack.type == PacketType.PUBREL:
            self._unreleased.discard(ack.packet_id)
            known = session.forget_received(ack.packet_id)
            self._wire.acknowledge(self._second_step(PacketType.PUBCOMP, ack.packet_id, known))
        elif ack.type == PacketType.PUBCOMP:
            session.completed(ack.packet_id)
        elif ack.reason >= FIRST_FAILURE:
            session.refused(ack.packet_id)
        elif ack.type == _PUBACK:
            session.acknowledged(ack.packet_id)
        else:
            known = session.release(ack.packet_id)
            self._wire.send_after_commit(self._second_step(PacketType.PUBREL, ack.packet_id, known))

    def _second_step(self, kind: PacketType, packet_id: int, known: bool) -> bytes:
        if known or self.version != V5:
            return encode.ack(kind, packet_id)
        return encode.failed_ack(kind, packet_id, Reason.PACKET_IDENTIFIER_NOT_FOUND)

    # Subscriptions

    def _on_subscribe(self, packet: Subscribe) -> Iterator[None]:
        if any(s.no_local and s.filter.startswith(SHARE_PREFIX) for s in packet.subscriptions):
            raise protocol_error("No Local is set on a shared subscription")  # [MQTT-3.8.3-4]
        subscriptions = packet.subscriptions
        if self._connect.is_bridge:
            subscriptions = [replace(s, no_local=True, retain_as_published=True) for s in subscriptions]

        def answer(codes: list[int], refusal: MqttError | None) -> None:
            self._note(refusal)
            build = partial(encode.suback, self.version, packet.packet_id, codes)
            self._answer(self._builder.explained(build, refusal) if refusal else build())

        return subscribe_in_steps(
            self._broker, self._session, subscriptions, self._host.may_subscribe, answer
        )

    def _on_unsubscribe(self, packet: Unsubscribe) -> None:
        codes = [
            Reason.SUCCESS if self._broker.unsubscribe(self._session, f) else Reason.NO_SUBSCRIPTION_EXISTED
            for f in packet.filters
        ]
        self._answer(encode.unsuback(self.version, packet.packet_id, codes))

    def _answer(self, packet: bytes) -> None:
        """Confirm a change to the session, which for a persistent one means that it is on disk."""
        if self._session.id:
            self._wire.send_after_commit(packet)
        else:
            self._wire.send(packet)

    # Ending

    def _on_disconnect(self, packet: Disconnect) -> None:
        expiry = packet.properties.get(Property.SESSION_EXPIRY)
        if expiry is not None:
            if expiry and not self._session.expiry:  # section 3.14.2.2.2
                raise protocol_error("DISCONNECT cannot make a session persistent")
            self._session.expiry = min(expiry, self._broker.limits.session_seconds)
        self._finish(None, publish_will=packet.reason != Reason.SUCCESS)

    def _watch_keep_alive(self, is_last_chance: bool = False) -> None:
        clock = self._broker.clock
        patience = self._connect.keep_alive * _KEEP_ALIVE_GRACE
        remaining = patience if self.paused else self._last_heard + patience - clock.monotonic()
        if remaining > 0:
            self._watchdog = clock.call_later(remaining, self._watch_keep_alive)
        elif not is_last_chance:  # if it was we who were busy, the client's ping is waiting to be read
            self._watchdog = clock.call_later(_LAST_CHANCE_SECONDS, partial(self._watch_keep_alive, True))
        else:
            self.end(MqttError(Reason.KEEP_ALIVE_TIMEOUT, f"nothing was heard for {patience:g} seconds"))

    def _finish(self, error: MqttError | None, *, publish_will: bool) -> None:
        self.ended, self.unfinished = True, None
        if self._watchdog:
            self._watchdog.cancel()
        if self._started:
            self._broker.disconnect(self._session, publish_will=publish_will)
        self._host.on_end(error)


def refuse_connect(version: int, error: MqttError) -> bytes:
    """The CONNACK that turns a client away. It is empty if the version cannot express the reason."""
    return encode.connack(version, error.reason, encode.reason_string(str(error)))


def _check_connect(connect: Connect, host: Host) -> None:
    if Property.AUTHENTICATION_METHOD in connect.properties:  # [MQTT-4.12.0-1]
        raise MqttError(Reason.BAD_AUTHENTICATION_METHOD, "send the token as the password")
    if Property.AUTHENTICATION_DATA in connect.properties:
        raise protocol_error("authentication data without an authentication method")
    if not connect.client_id and not connect.clean_start and connect.version != V5:
        raise MqttError(Reason.CLIENT_IDENTIFIER_NOT_VALID, "a persistent session needs a client id")
    if len(connect.client_id) > MAX_CLIENT_ID_CHARACTERS:
        raise MqttError(
            Reason.CLIENT_IDENTIFIER_NOT_VALID,
            f"a client id has at most {MAX_CLIENT_ID_CHARACTERS} characters",
        )
    if will := connect.will:
        check_topic(will.topic)
        check_response_topic(will)
        if not host.may_publish(will.topic):
            raise MqttError(Reason.NOT_AUTHORIZED, f"this token may not leave a will on {will.topic!r}")
