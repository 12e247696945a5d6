"""SUBSCRIBE, in steps: a packet can hold thousands of filters, and each match a hub's worth of messages."""

from collections.abc import Callable, Generator, Iterator

from gateway.mqtt.broker import Broker
from gateway.mqtt.codec.packets import Subscription
from gateway.mqtt.codec.reasons import MqttError, Reason
from gateway.mqtt.messages import Delivery
from gateway.mqtt.session import Session
from gateway.mqtt.topics import check_filter, split_share

_FILTERS_PER_STEP = 50
_MESSAGES_PER_STEP = 200


def subscribe_in_steps(
    broker: Broker,
    session: Session,
    subscriptions: list[Subscription],
    may_subscribe: Callable[[str], bool],
    answer: Callable[[list[int], MqttError | None], None],
) -> Generator[None, None, None]:
    """`answer` gets the codes for SUBACK and the first refusal, before any retained message is sent."""
    codes: list[int] = []
    replays: dict[str, Subscription] = {}
    refusal = None
    for count, subscription in enumerate(subscriptions, 1):
        try:
            _, topic_filter = split_share(subscription.filter)
            check_filter(topic_filter)
            if not may_subscribe(topic_filter):
                raise MqttError(Reason.NOT_AUTHORIZED, f"this token may not subscribe to {topic_filter!r}")
            if broker.subscribe(session, subscription):
                replays[subscription.filter] = subscription
            codes.append(subscription.qos)
        except MqttError as error:
            refusal = refusal or error
            codes.append(error.reason)
        if count % _FILTERS_PER_STEP == 0:
            yield
    answer(codes, refusal)
    for subscription in replays.values():
        yield from _replay(broker, session, subscription)
        yield


def _replay(broker: Broker, session: Session, subscription: Subscription) -> Iterator[None]:
    identifiers = (subscription.identifier,) if subscription.identifier else ()
    for count, message in enumerate(broker.retained.matching(subscription.filter), 1):
        if broker.retained.get(message.topic) is message:  # else its successor has been delivered live
            session.deliver(
                Delivery(message, min(message.qos, subscription.qos), True, identifiers, is_replay=True)
            )
        if count % _MESSAGES_PER_STEP == 0:
            yield
