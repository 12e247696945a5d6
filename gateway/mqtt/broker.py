"""One topic space: its sessions, subscriptions, retained messages and wills."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Collection

import structlog

from gateway.limits import Limits
from gateway.logs import Throttle
from gateway.mqtt.marks import Marks
from gateway.mqtt.messages import Delivery, Drop, Message
from gateway.mqtt.packets import Publish, RetainHandling, Subscription
from gateway.mqtt.ports import Clock, Scope, SessionKey, Snapshot, Store, StoredSession, Timers
from gateway.mqtt.reasons import MqttError, NotStoredError, Reason
from gateway.mqtt.retained import RetainedMessages
from gateway.mqtt.routes import Routes
from gateway.mqtt.session import Receiver, Session
from gateway.mqtt.topics import SHARE_PREFIX, split_share, tree_bytes
from gateway.mqtt.wills import Wills
from gateway.tally import Tally
from gateway.times import Jump

SWEEP_SECONDS = 60


class Broker:
    """`on_message` sees each message before any subscriber, and may refuse it by raising MqttError."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        limits: Limits,
        on_message: Callable[[Message], None],
        snapshot: Snapshot,
        log: structlog.typing.FilteringBoundLogger,
        tally: Tally,
    ) -> None:
        self.tally = tally
        self.clock = clock
        self.limits = limits
        self.marks = Marks()
        self.drops: Counter[Drop] = Counter()
        self.retained = RetainedMessages(store, clock, limits, snapshot.retained)

        self._store = store
        self._on_message = on_message
        self._log = log
        self._throttle = Throttle()
        self._stopped = False
        self._routes = Routes()
        self._is_routing = False
        self._unrouted: deque[tuple[Message, Session | None]] = deque()
        self._wills = Wills(store, clock, self._publish_will, snapshot.wills)
        self._sessions: dict[SessionKey, Session] = {}
        self._persistent: dict[int, Session] = {}
        self._last_session_id = max((stored.id for stored in snapshot.sessions), default=0)
        for stored in snapshot.sessions:
            self._restore(stored)

    @property
    def sessions(self) -> Collection[Session]:
        return self._sessions.values()

    def stop(self) -> None:
        """The gateway is going away, not its clients: keep their wills for the restart."""
        self._stopped = True

    @property
    def has_deadlines(self) -> bool:
        return bool(self._sessions or self._wills or self.retained.expiring())

    def move_deadlines(self, jump: Jump) -> None:
        """Those in memory, when the clock and the store have been moved. Timers need no moving."""
        waiting = [delivery for session in self.sessions for delivery in session.in_memory()]
        expiring: list[Message | Delivery] = [*self.retained.expiring(), *waiting]
        expiring += (delivery.message for delivery in waiting)
        for each in {id(each): each for each in expiring}.values():  # many sessions may share a message
            if each.expires_at is not None:
                each.expires_at = jump.moved(each.expires_at)
        for session in self.sessions:
            session.fetch_again()

    # Sessions

    def connect(
        self, key: SessionKey, receiver: Receiver, *, clean_start: bool, expiry: int, will: Publish | None
    ) -> tuple[Session, bool]:
        """Give a client its session, and say whether it is an earlier one. Call `pump` after the CONNACK."""
        if (old := self._sessions.get(key)) and old.receiver:  # [MQTT-3.1.4-3]
            old.receiver.end(MqttError(Reason.SESSION_TAKEN_OVER, "another connection uses this client id"))
        if clean_start and key in self._sessions:  # [MQTT-3.1.2-4]
            self._end(self._sessions[key])
        resumed = key in self._sessions
        if not resumed and len(self._sessions) >= self.limits.sessions:
            raise MqttError(Reason.QUOTA_EXCEEDED, "the hub holds as many MQTT sessions as it may")
        self._wills.client_connected(key, will, resumed=resumed)

        session = self._sessions[key] if resumed else self._new_session(key, expiry)
        session.expiry = expiry
        if session.expiry_timer:
            session.expiry_timer.cancel()
        if session.id:
            self._store.save_session(session.id, key, expiry, None)
        self._narrow(session, receiver.may_receive)
        session.attach(receiver)
        return session, resumed

    def disconnect(self, session: Session, *, publish_will: bool) -> None:
        lost, shared = session.detach()
        if session.expiry:
            self._leave(session, self.clock.time())
        else:
            self._end(session)
        self._pass_on(session, shared, lost)

        if not publish_will:  # [MQTT-3.14.4-3]
            self._wills.discard(session.key)
        elif not self._stopped:
            self._wills.client_vanished(session.key, session.expiry)

    def is_persistent(self, key: SessionKey) -> bool:
        return key in self._sessions and bool(self._sessions[key].id)

    def review(self, scope_of: Callable[[str], Scope | None]) -> None:
        """Tokens have changed. Take from each owner what it may no longer have. None: it is gone."""
        self._wills.review(lambda owner, topic: bool((scope := scope_of(owner)) and scope.may_publish(topic)))
        for session in list(self.sessions):
            if scope := scope_of(session.key[0]):
                self._narrow(session, scope.may_subscribe)
            elif session.receiver:
                session.expiry = 0  # its connection is about to be closed
            elif session.key in self._sessions:
                self._end(session)

    def _narrow(self, session: Session, may_subscribe: Callable[[str], bool]) -> None:
        for topic_filter in [f for f in session.subscriptions if not may_subscribe(split_share(f)[1])]:
            self.unsubscribe(session, topic_filter)

    def keep_session(self, key: SessionKey, expiry: int) -> Session:
        """A persistent session for a client that has yet to connect, so that its backlog can begin."""
        if key not in self._sessions:
            self._leave(self._new_session(key, expiry), self.clock.time())
        return self._sessions[key]

    def _new_session(self, key: SessionKey, expiry: int) -> Session:
        if not expiry:
            return self._add_session(key, None)
        self._last_session_id += 1
        return self._add_session(key, StoredSession(self._last_session_id, key, expiry, None))

    def _add_session(self, key: SessionKey, stored: StoredSession | None) -> Session:
        session = Session(key, self._store, self.clock, self.limits, self.count_drop, stored)
        self._sessions[key] = session
        if session.id:
            self._persistent[session.id] = session
        return session

    def _restore(self, stored: StoredSession) -> None:
        session = self._add_session(stored.key, stored)
        for subscription in stored.subscriptions:
            session.subscriptions[subscription.filter] = subscription
            session.subscription_bytes += tree_bytes(subscription.filter)
            self._routes.add(session, subscription)
        if not stored.expiry:
            self._end(session)
        elif stored.left_at is None:
            self._leave(session, self.clock.time())
        else:
            self._end_after_expiry(session, stored.left_at)

    def _leave(self, session: Session, left_at: float) -> None:
        self._store.save_session(session.id, session.key, session.expiry, left_at)
        self._end_after_expiry(session, left_at)

    def _end_after_expiry(self, session: Session, left_at: float) -> None:
        remaining = left_at + session.expiry - self.clock.time()
        if remaining > 0:
            session.expiry_timer = self.clock.call_later(remaining, lambda: self._end(session))
        else:
            self._end(session)

    def _end(self, session: Session) -> None:
        del self._sessions[session.key]
        for subscription in session.subscriptions.values():
            self._routes.remove(session, subscription)
        if session.expiry_timer:
            session.expiry_timer.cancel()
        if session.id:
            del self._persistent[session.id]
            if session.backlog_messages and any(f.startswith(SHARE_PREFIX) for f in session.subscriptions):
                self._store.save_session(session.id, session.key, 0, None)  # a restart would end it again
                self._pass_on_backlog(session, session.id)
            else:
                self._store.delete_session(session.id)
                self._pass_on(session, [], session.backlog_messages)
            session.id = 0  # a call that is still running must not write under it

    def _pass_on(self, ended: Session, deliveries: list[Delivery], total: int) -> None:
        """Give shared deliveries to other members, and count the rest of the total as dropped."""
        for delivery in deliveries:
            # A QoS 2 message must not go to a second member [MQTT-4.8.2-5].
            if delivery.qos == 1 and (other := self._routes.reassign(delivery)):
                other[0].deliver(other[1])
                total -= 1
        if total:
            self.count_drop(ended, Drop.SESSION_ENDED, total)

    def _pass_on_backlog(self, ended: Session, session_id: int) -> None:
        def fetched(page: list[tuple[Delivery, int | None]]) -> None:
            for delivery, _ in page:
                self._store.delete_delivery(session_id, delivery.sequence)
            self._pass_on(ended, [delivery for delivery, _ in page], len(page))
            if page:
                self._pass_on_backlog(ended, session_id)
            else:
                self._store.delete_session(session_id)

        self._store.fetch_deliveries(session_id, 0, sys.maxsize, fetched)

    # Subscriptions

    def subscribe(self, session: Session, subscription: Subscription) -> bool:
        """Add or replace a subscription [MQTT-3.8.4-3], and say whether retained messages are due."""
        is_new = subscription.filter not in session.subscriptions
        size = session.subscription_bytes + is_new * tree_bytes(subscription.filter)
        if is_new and (
            len(session.subscriptions) >= self.limits.subscriptions or size > self.limits.subscription_bytes
        ):
            raise MqttError(Reason.QUOTA_EXCEEDED, "the client has as many subscriptions as it may")
        session.subscription_bytes = size
        session.subscriptions[subscription.filter] = subscription
        self._routes.add(session, subscription)
        if session.id:
            self._store.save_subscription(session.id, subscription)

        handling = subscription.retain_handling  # [MQTT-3.3.1-9 to 11]
        wanted = handling == RetainHandling.SEND or (handling == RetainHandling.SEND_IF_NEW and is_new)
        return wanted and not subscription.filter.startswith(SHARE_PREFIX)

    def unsubscribe(self, session: Session, topic_filter: str) -> bool:
        if (subscription := session.subscriptions.pop(topic_filter, None)) is None:
            return False
        session.subscription_bytes -= tree_bytes(topic_filter)
        self._routes.remove(session, subscription)
        if session.id:
            self._store.delete_subscription(session.id, topic_filter)
        return True

    # Messages

    def publish(self, message: Message, sender: Session | None = None) -> None:
        self.accept(message)
        self.route(message, sender)

    def accept(self, message: Message) -> NotStoredError | None:
        """The first half of `publish`: raises MqttError if the message is refused.

        Gives an error, for its publisher, if the message is to be routed but was not stored whole.
        """
        self.tally.publishes_received += 1
        if message.retain:
            self.retained.check_room_for(message)
        try:
            self._on_message(message)
        except NotStoredError as error:
            return error
        return None

    def route(self, message: Message, sender: Session | None = None, may_wait: bool = False) -> None:
        """The second half of `publish`: retain the message and give it to its subscribers.

        One at QoS 0 that `may_wait` for company leaves with the next other, or at `finish_routing`.
        """
        if message.retain:
            self.retained.update(message)
        if not self._routes.count:
            return
        self._unrouted.append((message, sender))
        if message.qos or not may_wait:
            self.finish_routing()

    def finish_routing(self) -> None:
        # A delivery can end a connection and so publish its will, which then takes its turn.
        if self._is_routing or not self._unrouted:
            return
        self._is_routing = True
        try:
            while self._unrouted:
                self._routes.deliver(self._unrouted)
        finally:
            self._is_routing = False

    def is_echo(self, message: Message) -> bool:
        """Whether a bridge has sent this very message out, so that it was stored and delivered then."""
        is_echo = self.marks.is_marked(message)
        if is_echo:
            self.drops[Drop.LOOP] += 1  # not logged: two hubs that mirror each other do it all day
        return is_echo

    def count_drop(self, session: Session | None, reason: Drop, count: int = 1, detail: str = "") -> None:
        self.drops[reason] += count
        client_id = session.key[1] if session else None
        if session:
            session.dropped += count
        if self._throttle.allows((reason, client_id)):
            extra = {"detail": detail} if detail else {}
            self._log.warning(
                "message_dropped", reason=reason.value, client_id=client_id, total=self.drops[reason], **extra
            )

    def _publish_will(self, message: Message) -> None:
        try:
            self.publish(message)
        except MqttError as error:
            self.count_drop(None, Drop.PUBLISH_REFUSED, detail=f"the will of {message.client_id!r}: {error}")

    def sweep_by(self, timers: Timers) -> None:
        """Give back the room of expired messages, now and then. Swept or not, none is ever sent."""
        timers.call_later(SWEEP_SECONDS, lambda: self._sweep(timers))

    def _sweep(self, timers: Timers) -> None:
        self.retained.remove_expired()
        self._sweep_backlogs(timers)

    def _sweep_backlogs(self, timers: Timers) -> None:
        def expire(found: list[tuple[int, int, int]]) -> None:
            before = self.drops[Drop.EXPIRED]
            for session_id, sequence, size in found:
                if session := self._persistent.get(session_id):
                    session.expire(sequence, size)
            if self.drops[Drop.EXPIRED] > before:
                self._sweep_backlogs(timers)
            else:
                self.sweep_by(timers)

        if any(session.backlog_messages for session in self._persistent.values()):
            self._store.find_expired(self.clock.time(), expire)
        else:
            expire([])
