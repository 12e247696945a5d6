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

from gateway.limits import Limits
from gateway.logs import Throttle
from gateway.server.proxies import Proxies, source_of

_SPARE_FILES = 128  # for listeners, readers, bridges and notifications
_FILES_PER_INSTANCE = 3

log = structlog.get_logger()


class Link(Protocol):
    """A transport, a request or one of our sockets."""

    def get_extra_info(self, name: str, /) -> Any: ...


class Guest(socket.socket):
    """A socket that gives its place back, whatever protocol has it by then."""

    __slots__ = ("admission", "deadline", "source", "transport")
    admission: "Admission | None"
    source: str
    # Both are only a stranger's.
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
        self.room = min(limits.connections, _room_in_file_limit(limits))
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
        self.count += 1
        self._counts[source] += 1
        self._strangers.add(guest)
        return guest

    def opened(self, guest: Guest, transport: asyncio.Transport) -> None:
        if self._strangers.by_file.get(guest.fileno()) is guest:
            guest.transport = transport

    def heard_from(self, link: Link) -> None:
        """It has made a request, so its deadline is off. It may stay for as long as there is room."""
        if (guest := self._stranger(link)) and guest.deadline:
            guest.deadline.cancel()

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
        self.refused += 1
        if self._throttle.allows(limit):
            log.warning("connection_limit", limit=limit, room=self.room, peer=loser.source if loser else peer)
        if loser:
            loser.turn_out()
        return loser is not None


class _Strangers:
    """Grouped by address, and the addresses by their number of strangers, so that no step is a search."""

    def __init__(self) -> None:
        self.by_file: dict[int, Guest] = {}
        self._by_source: defaultdict[str, OrderedDict[Guest, None]] = defaultdict(OrderedDict)
        self._by_number: defaultdict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)

    def add(self, guest: Guest) -> None:
        self.by_file[guest.fileno()] = guest
        group = self._by_source[guest.source]
        group[guest] = None
        self._regroup(guest.source, len(group) - 1, len(group))

    def discard(self, guest: Guest) -> None:
        if guest not in self._by_source.get(guest.source, ()):
            return
        if guest.deadline:
            guest.deadline.cancel()
        guest.deadline = guest.transport = None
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


def _room_in_file_limit(limits: Limits) -> int:
    """Connections must never take the files that a commit needs."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return sys.maxsize
    awake = min(limits.awake_instances, files // 8)  # as the registry allows
    return max(files - awake * _FILES_PER_INSTANCE - _SPARE_FILES, files // 8)
