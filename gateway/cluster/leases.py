"""Which nodes are alive, and which of them owns each instance.

An instance's lease names a node, and lasts for as long as that node renews its own. So a thousand hubs
cost one renewal a second. Nodes compare no clocks: each times the renewals that it sees.
"""

import threading
import time
from collections import Counter
from contextlib import suppress

import msgspec
import structlog

from gateway.access import Address
from gateway.cluster.jetstream.bucket import Bucket
from gateway.cluster.jetstream.connection import Conflict, Unreachable
from gateway.cluster.jetstream.setup import NODES, OWNERS
from gateway.cluster.jetstream.streams import JetStream, Stored
from gateway.errors import Unavailable
from gateway.limits import Limits

REFRESH_SUBJECT = "gateway.refresh"
RENEW_SECONDS = 0.5
# After NATS was out of reach, others get this long to renew before they count as dead.
_GRACE_SECONDS = 2.0
_OVERDUE_SECONDS = 1.5  # a node that is silent for this long gets new instances last
_FORGET_SECONDS = 600
_PLACING_ATTEMPTS = 10
_NOBODY = "nobody"

log = structlog.get_logger()


class Node(msgspec.Struct, frozen=True):
    id: str  # of one run of one process
    host: str
    port: int


class _Lease(Node, frozen=True):
    is_unfit: bool = False


class Leases:
    def __init__(self, nats: JetStream, limits: Limits) -> None:
        self.owners: dict[Address, str] = {}  # every instance there is, with the id of a node
        self.has_lost_data = False  # NATS has, as it can in a power cut. Whoever acts on that clears it.
        self._nats = nats
        self._limits = limits
        self._nodes: dict[str, tuple[Node | None, float]] = {}  # None if it has left; when it was last seen
        self._unfit: set[str] = set()  # nodes whose disk is failing
        self._node_bucket = Bucket(nats, NODES, self._node_changed)
        self._owner_bucket = Bucket(nats, OWNERS, self._owner_changed, self._owner_lost)
        self._placing = threading.Lock()
        self._own_revision = 0
        self._in_contact_since = self._last_contact = 0.0

    # From memory

    @property
    def nodes(self) -> list[Node]:
        """Those that are alive, in the same order on each of them."""
        return [node for node_id in sorted(self._nodes) if (node := self._alive(node_id))]

    def owner(self, address: Address) -> Node | None:
        return self._alive(self.owners.get(address, ""))

    @property
    def fit_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.id not in self._unfit]

    # From NATS

    def refresh(self) -> None:
        self._owner_bucket.refresh()
        self._node_bucket.refresh()  # second, so that every owner is a node that is known

    def has_one_expired(self) -> bool:
        """Whether a node that still counts as alive will be found gone by the next renewal."""
        self._node_bucket.refresh()
        oldest = time.monotonic() - self._limits.lease_seconds
        return any(seen < oldest and self._alive(id) for id, (_, seen) in list(self._nodes.items()))

    def notify_nodes(self) -> bool:
        """Have every node renew and catch up now, so that a change works at once. Says if any answered."""
        return self._nats.ask([f"{REFRESH_SUBJECT}.{node.id}" for node in self.nodes], seconds=1)

    def renew(self, me: Node, *, is_unfit: bool) -> None:
        started = time.monotonic()
        revision = self._node_bucket.put(
            me.id, msgspec.json.encode(_Lease(me.id, me.host, me.port, is_unfit))
        )
        has_gone_back, self._own_revision = revision <= self._own_revision, revision
        self.has_lost_data |= has_gone_back
        self.refresh()
        if not self._last_contact:  # a lease that is found on arriving may be a dead node's
            for node_id, (node, _) in list(self._nodes.items()):
                self._nodes[node_id] = node, started - (0 if node == me else _OVERDUE_SECONDS + RENEW_SECONDS)
        if time.monotonic() - self._last_contact > _GRACE_SECONDS:
            self._in_contact_since = time.monotonic()
        self._last_contact = started
        for node_id, (_, seen) in list(self._nodes.items()):
            if started - seen > _FORGET_SECONDS:
                del self._nodes[node_id]
                self._unfit.discard(node_id)

    def leave(self, me: Node) -> None:
        self._node_bucket.put(me.id, b"")

    def place(self, address: Address) -> Node:
        """Its owner. If it has none, that is from now on the node with the fewest instances."""
        with self._placing:
            for _ in range(_PLACING_ATTEMPTS):
                self.refresh()
                revision = self._owner_bucket.revision(_name_of(address))
                if node := self.owner(address):
                    return node
                if not self.has_gone(self.owners.get(address, _NOBODY)):
                    raise Unreachable("NATS has only just become reachable, and the hub's node may return")
                if not (node := self._least_busy()):
                    raise Unavailable(f"Every node has reached its limit of {self._limits.instances} hubs")
                with suppress(Conflict):
                    self._owner_bucket.put(_name_of(address), node.id.encode(), replacing=revision)
                    log.info("hub_placed", hub=str(address), node=node.id)
        raise Unreachable("NATS keeps refusing the hub's lease")

    def place_orphans(self, seconds: float) -> None:
        """For this long at most, since the caller has its own lease to renew."""
        deadline = time.monotonic() + seconds
        vacant = {node_id for node_id in set(self.owners.values()) if self.has_gone(node_id)}
        for address, node_id in list(self.owners.items()) if vacant else ():
            if node_id in vacant and time.monotonic() < deadline:
                self.place(address)

    def hand_over(self, me: Node, seconds: float) -> None:
        """Give this node's instances to fit nodes, while there are any with room. For this long at most."""
        deadline = time.monotonic() + seconds
        with self._placing, suppress(Conflict):
            for address in [address for address, node_id in list(self.owners.items()) if node_id == me.id]:
                node, revision = self._least_busy(), self._owner_bucket.revision(_name_of(address))
                if time.monotonic() > deadline:
                    return
                if not node or node.id in self._unfit or self._is_overdue(node):
                    return
                if self.owners.get(address) == me.id != node.id:
                    self._owner_bucket.put(_name_of(address), node.id.encode(), replacing=revision)
                    self._owner_bucket.refresh()
                    log.warning("hub_handed_over", hub=str(address), node=node.id)

    def announce(self, address: Address) -> None:
        """An instance that has moved in or been restored, and needs an owner."""
        self._owner_bucket.refresh()
        with suppress(Conflict):
            revision = self._owner_bucket.revision(_name_of(address))
            if address not in self.owners:
                self._owner_bucket.put(_name_of(address), _NOBODY.encode(), replacing=revision)

    def remove(self, address: Address) -> None:
        with suppress(Conflict):
            name = _name_of(address)
            self._owner_bucket.put(name, b"", replacing=self._owner_bucket.revision(name))
        self._owner_bucket.refresh()

    def _least_busy(self) -> Node | None:
        """Of those with room."""
        if not (nodes := self.nodes):
            raise Unreachable("NATS holds no node's lease")
        counts = Counter(list(self.owners.values()))
        return min(
            (node for node in nodes if counts[node.id] < self._limits.instances),
            key=lambda node: (node.id in self._unfit, self._is_overdue(node), counts[node.id]),
            default=None,
        )

    def _is_overdue(self, node: Node) -> bool:
        return self._last_contact - self._nodes[node.id][1] >= _OVERDUE_SECONDS

    def has_gone(self, node_id: str) -> bool:
        node, seen = self._nodes.get(node_id, (None, None))
        if node_id == _NOBODY or (seen is not None and node is None):
            return True
        is_sure = self._last_contact - self._in_contact_since >= _GRACE_SECONDS
        return is_sure and (seen is None or self._last_contact - seen > self._limits.lease_seconds)

    def _alive(self, node_id: str) -> Node | None:
        return None if self.has_gone(node_id) else self._nodes.get(node_id, (None, None))[0]

    def _node_changed(self, node_id: str, stored: Stored) -> None:
        lease = msgspec.json.decode(stored.data, type=_Lease) if stored.data else None
        (self._unfit.add if lease and lease.is_unfit else self._unfit.discard)(node_id)
        self._nodes[node_id] = lease and Node(lease.id, lease.host, lease.port), time.monotonic()

    def _owner_changed(self, name: str, stored: Stored) -> None:
        if stored.data:
            self.owners[Address(*name.split("/"))] = stored.data.decode()
        else:
            self._owner_lost(name)

    def _owner_lost(self, name: str) -> None:
        self.owners.pop(Address(*name.split("/")), None)


def _name_of(address: Address) -> str:
    return "/".join(address)
