"""What a token may do with MQTT topics: its own filters, and the topics that belong to the gateway."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gateway.access import ANONYMOUS, Address, Grant

REPLY_TOPIC = "$rpc/reply"
REPLY_FILTERS = (REPLY_TOPIC, "$rpc/+", "$rpc/#")
BROADCAST_TOPIC = "$broadcast"

# Only the gateway sends on these, so that a subscriber can trust them.
_RESERVED_LEVELS = {"$rpc", "$broadcast", "$share", "$SYS"}
# A Mosquitto that bridges to us says here whether it is connected, and gives up if it may not.
_BRIDGE_STATE = re.compile(r"\$SYS/broker/connection/[^/]+/state")


def is_reserved(topic: str) -> bool:
    return topic.startswith("$") and topic.partition("/")[0] in _RESERVED_LEVELS


class MqttScope(NamedTuple):
    grant: Grant

    @property
    def is_viewer(self) -> bool:
        return self.grant.is_readonly

    def may_publish(self, topic: str) -> bool:
        if is_reserved(topic):
            return not self.is_viewer and bool(_BRIDGE_STATE.fullmatch(topic))
        return self.grant.may_publish(topic)

    def may_subscribe(self, topic_filter: str) -> bool:
        is_private = topic_filter == BROADCAST_TOPIC or topic_filter in REPLY_FILTERS
        return is_private or self.grant.covers(topic_filter)


def scope_of(grant_of: Callable[[str], Grant | None], address: Address, owner: str) -> MqttScope | None:
    """Of a session's owner, or None if its token is gone."""
    if not owner or owner.startswith("$"):  # anonymous, or a part of the gateway: neither has a token
        return MqttScope(ANONYMOUS)
    grant = grant_of(owner)
    return MqttScope(grant) if grant and grant.reaches(address) else None
