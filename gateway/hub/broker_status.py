"""The broker as `getBrokerStatus` shows it."""

from msgspec import Struct

from gateway.mqtt.broker import Broker


class SessionStatus(Struct, rename="camel"):
    client_id: str
    token: str
    connected: bool
    persistent: bool
    subscriptions: int
    waiting: int
    dropped: int


class BrokerStatus(Struct):
    sessions: list[SessionStatus]
    retained: int
    drops: dict[str, int]


def broker_status(broker: Broker) -> BrokerStatus:
    sessions = [
        SessionStatus(
            client_id=session.key[1],
            token=session.key[0],
            connected=session.receiver is not None,
            persistent=bool(session.id),
            subscriptions=len(session.subscriptions),
            waiting=session.waiting,
            dropped=session.dropped,
        )
        for session in broker.sessions
    ]
    return BrokerStatus(sessions, len(broker.retained), {drop.value: n for drop, n in broker.drops.items()})
