"""Who gets a connection. When there is no room, the address with the most strangers loses its oldest.

A stranger is a connection that has yet to log in. So one address may bring a whole fleet at once, and
still cannot keep another out.
"""

import asyncio
import socket
import sys
from collections import Counter, OrderedDict, defaultdict
from contextlib import suppress
from typing import Any, Protocol

import structlog

from gateway.file_limit import room_for_connections
from gateway.limits import Limits
from gateway.logs import Throttle
from gateway.server.net.proxies import Proxies, source_of

_MODEST_BYTES = 8 * 1024  # more than a request or CONNECT usually has

log = structlog.get_logger()


class Link(Protocol):
    """A transport, a request or one of our sockets."""

    def get_extra_info(self, name: str, /) -> Any: ...


class Guest(socket.socket):
    """A socket that gives its place back, whatever protocol has it by then."""

    __slots__ = ("admission", "deadline", "received", "source", "transport")
    admission: "Admission | None"
    source: str
    # These are only a stranger's.
    received: int  # bytes
    transport: asyncio.Transport | None
    deadline: asyncio.TimerHandle | None

    def close(self) -> None:
        self.leave()
        super().close()

    def detach(self) -> int:
        self.leave()  # uvloop detaches a socket, and closes the file itself
        return super().detach()

    def leave(self) -> None:
        if admission := self.admission:
            self.admission = None
            admission.forget(self)

    def turn_out(self) -> None:
        transport = self.transport
        self.leave()
        if transport:
            transport.abort()
        else:
            with suppress(OSError):
                self.shutdown(socket.SHUT_RDWR)  # which fails its TLS handshake


class Admission:
    def __init__(self, limits: Limits, proxies: Proxies) -> None:
        self.room = room_for_connections(limits)
        self.count = 0
        self.refused = 0  # newcomers turned away, and strangers closed to make room
        self._limits = limits
        self._proxies = proxies
        self._counts: Counter[str] = Counter()
        self._strangers = _Strangers()
        self._throttle = Throttle()

    def admit(self, accepted: socket.socket, peer: str) -> Guest | None:
        source = sys.intern(source_of(peer))
        if not self._make_room(source, peer):
            accepted.close()
            return None
        guest = Guest(accepted.family, accepted.type, accepted.proto, accepted.detach())
        guest.admission, guest.source, guest.transport, guest.deadline = self, source, None, None
        guest.received = 0
        self.count += 1
        self._counts[source] += 1
        self._strangers.add(guest)
        return guest

    def is_stranger(self, guest: Guest) -> bool:
        return self._strangers.by_file.get(guest.fileno()) is guest

    def count_input(self, guest: Guest, size: int) -> None:
        """Until it is complete, what a stranger sends stays in memory."""
        strangers = self._strangers
        strangers.count_input(guest, size)
        while strangers.hoarded_bytes > self._limits.unauthenticated_bytes:
            loser = next(iter(strangers.hoarders))
            self._note_refusal("unauthenticated_bytes", loser.source)
            loser.turn_out()

    def heard_from(self, link: Link) -> None:
        """It has made a request, so its deadline is off. It may stay for as long as there is room."""
        if guest := self._stranger(link):
            if guest.deadline:
                guest.deadline.cancel()
            if guest not in self._strangers.hoarders:
                guest.received = 0

    def logged_in(self, link: Link) -> None:
        if guest := self._stranger(link):
            self._strangers.discard(guest)

    def forget(self, guest: Guest) -> None:
        self._strangers.discard(guest)
        self.count -= 1
        self._counts[guest.source] -= 1
        if not self._counts[guest.source]:
            del self._counts[guest.source]

    def turn_out_strangers(self) -> None:
        for guest in list(self._strangers.by_file.values()):
            guest.turn_out()

    def _stranger(self, link: Link) -> Guest | None:
        sock = link.get_extra_info("socket") if self._strangers.by_file else None
        return self._strangers.by_file.get(sock.fileno()) if sock else None

    def _make_room(self, source: str, peer: str) -> bool:
        if self._counts[source] >= self.room - self.room // 10 and not self._proxies.trusts(peer):
            limit, loser = "connections from one address", self._strangers.oldest(source)
        elif self.count >= self.room:
            limit, loser = "connections", self._strangers.oldest()
        elif len(self._strangers.by_file) >= self._limits.unauthenticated_connections:
            limit, loser = "unauthenticated_connections", self._strangers.oldest()
        else:
            return True
        self._note_refusal(limit, loser.source if loser else peer)
        if loser:
            loser.turn_out()
        return loser is not None

    def _note_refusal(self, limit: str, peer: str) -> None:
        self.refused += 1
        if self._throttle.allows(limit):
            log.warning("connection_limit", limit=limit, room=self.room, peer=peer)


class _Strangers:
    """Grouped by address, and the addresses by their number of strangers, so that no step is a search."""

    def __init__(self) -> None:
        self.by_file: dict[int, Guest] = {}
        self.hoarders: OrderedDict[Guest, int] = OrderedDict()  # each with its part of the bytes below
        self.hoarded_bytes = 0
        self._by_source: defaultdict[str, OrderedDict[Guest, None]] = defaultdict(OrderedDict)
        self._by_number: defaultdict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)

    def add(self, guest: Guest) -> None:
        self.by_file[guest.fileno()] = guest
        group = self._by_source[guest.source]
        group[guest] = None
        self._regroup(guest.source, len(group) - 1, len(group))

    def count_input(self, guest: Guest, size: int) -> None:
        guest.received += size
        if guest.received > _MODEST_BYTES:
            self.hoarded_bytes += guest.received - self.hoarders.get(guest, 0)
            self.hoarders[guest] = guest.received

    def discard(self, guest: Guest) -> None:
        if guest not in self._by_source.get(guest.source, ()):
            return
        if guest.deadline:
            guest.deadline.cancel()
        guest.deadline = guest.transport = None
        self.hoarded_bytes -= self.hoarders.pop(guest, 0)
        group = self._by_source[guest.source]
        del self.by_file[guest.fileno()], group[guest]
        self._regroup(guest.source, len(group) + 1, len(group))

    def oldest(self, source: str | None = None) -> Guest | None:
        """By default, of the address that has the most."""
        if source is None and self._by_number:
            source = next(iter(self._by_number[max(self._by_number)]))
        return next(iter(self._by_source.get(source or "", ())), None)

    def _regroup(self, source: str, before: int, after: int) -> None:
        if before:
            del self._by_number[before][source]
            if not self._by_number[before]:
                del self._by_number[before]
        if after:
            self._by_number[after][source] = None
        else:
            del self._by_source[source]
