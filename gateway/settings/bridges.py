"""The settings of a bridge, and the combinations that would double or loop messages."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from gateway.access import Address
from gateway.errors import BadRequest
from gateway.mqtt import SHARE_PREFIX, MqttError, check_filter, overlaps

BRIDGE_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


class BridgeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    url: str
    topics_in: tuple[str, ...] = field(default=(), name="in")
    topics_out: tuple[str, ...] = field(default=(), name="out")
    hub: str = "default"
    username: str | None = None
    password: str | None = None
    ca_file: Path | None = None
    client_id: str | None = None
    protocol: Literal["5", "3.1.1"] = "5"

    def __post_init__(self) -> None:
        url = urlsplit(self.url)
        if "@" in url.netloc or url.query:  # the URL is logged
            raise ValueError("give a bridge's credentials as username and password, not in its url")
        if url.scheme not in BRIDGE_PORTS or not url.hostname or url.port == 0:
            raise ValueError("a bridge's url is written like mqtt://host:1883, or with mqtts, ws or wss")
        if self.ca_file and url.scheme not in ("mqtts", "wss"):
            raise ValueError("ca_file has no effect unless the url starts with mqtts or wss")
        if not self.topics_in and not self.topics_out:
            raise ValueError('a bridge needs topics, such as in = ["#"] or out = ["alerts/#"]')
        try:
            Address.parse(self.hub)
            for topic_filter in (*self.topics_in, *self.topics_out):
                check_filter(topic_filter)
                if topic_filter.startswith(SHARE_PREFIX):
                    raise ValueError("a bridge cannot use a shared subscription")
        except (BadRequest, MqttError) as error:
            raise ValueError(str(error)) from None


def check_together(bridges: Sequence[BridgeSettings]) -> None:
    for one, other in combinations(bridges, 2):
        if one.name == other.name:
            raise ValueError(f"two bridges are named {one.name!r}")
    for place in {(bridge.url, bridge.hub) for bridge in bridges}:
        here = [bridge for bridge in bridges if (bridge.url, bridge.hub) == place]
        inward = [topic_filter for bridge in here for topic_filter in bridge.topics_in]
        outward = [topic_filter for bridge in here for topic_filter in bridge.topics_out]
        for first, second in combinations(inward, 2):
            if overlaps(first, second):
                raise ValueError(
                    f"the in filters {first!r} and {second!r} overlap, which would double messages"
                )
        if any(bridge.protocol == "3.1.1" for bridge in here):
            for first, second in product(inward, outward):
                if overlaps(first, second):
                    raise ValueError(f'in {first!r} and out {second!r} overlap: that needs protocol = "5"')
