"""Who is subscribed to what, and so who gets a message."""

from gateway.mqtt.messages import Delivery, Message
from gateway.mqtt.packets import Subscription
from gateway.mqtt.session import Session
from gateway.mqtt.topics import TopicTree, split_share

Members = dict[Session, Subscription]


class Routes:
    def __init__(self) -> None:
        # Under each filter, its subscribers by share name. Those who do not share are under None.
        self._tree: TopicTree[dict[str | None, Members]] = TopicTree()

    def __bool__(self) -> bool:
        return bool(self._tree)

    def add(self, session: Session, subscription: Subscription) -> None:
        share, topic_filter = split_share(subscription.filter)
        groups = self._tree[topic_filter] = self._tree.get(topic_filter) or {}
        groups.setdefault(share, {})[session] = subscription

    def remove(self, session: Session, subscription: Subscription) -> None:
        share, topic_filter = split_share(subscription.filter)
        groups = self._tree.get(topic_filter) or {}
        del groups[share][session]
        if not groups[share]:
            del groups[share]
        if not groups:
            del self._tree[topic_filter]

    def deliveries(self, message: Message, sender: Session | None) -> list[tuple[Session, Delivery]]:
        """One delivery for each subscribed session, and one for each matching shared subscription."""
        merged: dict[Session, Delivery] = {}
        shared = []
        is_bridged = sender is not None and sender.is_bridge
        for groups in self._tree.filters_matching(message.topic):
            for share, members in groups.items():
                if share is not None:
                    shared.append(_take_turn(members, message))
                    continue
                for session, subscription in members.items():
                    if subscription.no_local and session is sender:  # [MQTT-3.8.3-3]
                        continue
                    if is_bridged and subscription.upgrades:  # in over one bridge, never out over another
                        continue
                    delivery = _delivery(message, subscription)
                    if earlier := merged.get(session):  # [MQTT-3.3.4-2] [MQTT-3.3.4-4]
                        earlier.qos = max(earlier.qos, delivery.qos)
                        earlier.retain |= delivery.retain
                        earlier.subscription_ids += delivery.subscription_ids
                    else:
                        merged[session] = delivery
        return [*merged.items(), *shared]

    def reassign(self, delivery: Delivery) -> tuple[Session, Delivery] | None:
        """Another member for a shared delivery whose session has ended."""
        if delivery.shared_filter is None:
            return None
        share, topic_filter = split_share(delivery.shared_filter)
        members = (self._tree.get(topic_filter) or {}).get(share)
        return _take_turn(members, delivery.message) if members else None


def _delivery(message: Message, subscription: Subscription) -> Delivery:
    return Delivery(
        message,
        subscription.qos if subscription.upgrades else min(message.qos, subscription.qos),
        message.retain and subscription.retain_as_published,  # [MQTT-3.3.1-12] [MQTT-3.3.1-13]
        (subscription.identifier,) if subscription.identifier else (),
    )


def _take_turn(members: Members, message: Message) -> tuple[Session, Delivery]:
    """Round robin, passing over members that are busy or away while another is not."""
    session = (
        next((s for s in members if s.is_ready), None)
        or next((s for s in members if s.receiver), None)
        or next(iter(members))
    )
    subscription = members[session] = members.pop(session)
    delivery = _delivery(message, subscription)
    delivery.shared_filter = subscription.filter
    return session, delivery
