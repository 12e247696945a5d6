"""Limits on connections.

When one is reached, evict the oldest unauthenticated connection of the address that has the most. So one
address may connect a whole fleet at once, and still cannot keep another out.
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

_USUAL_BYTES = 8 * 1024  # more than a request or CONNECT usually has

log = structlog.get_logger()


class _HasSocket(Protocol):
    """A transport, a request or one of our sockets."""

    def get_extra_info(self, name: str, /) -> Any: ...


class AdmittedSocket(socket.socket):
    """Counts against the limits until it is closed, whichever protocol has it by then."""

    __slots__ = ("admission", "deadline", "received", "source", "transport")
    admission: "Admission | None"
    source: str
    # Only while it is unauthenticated:
    received: int  # bytes
    transport: asyncio.Transport | None
    deadline: asyncio.TimerHandle | None

    def close(self) -> None:
        self.release()
        super().close()

    def detach(self) -> int:
        self.release()  # uvloop detaches a socket, and closes the file itself
        return super().detach()

    def release(self) -> None:
        if admission := self.admission:
            self.admission = None
            admission.forget(self)

    def evict(self) -> None:
        transport = self.transport
        self.release()
        if transport:
            transport.abort()
        else:
            with suppress(OSError):
                self.shutdown(socket.SHUT_RDWR)  # which fails its TLS handshake


class Admission:
    def __init__(self, limits: Limits, proxies: Proxies) -> None:
        self.room = room_for_connections(limits)
        self.count = 0
        self.refused = 0  # new connections refused, and unauthenticated ones evicted
        self._limits = limits
        self._proxies = proxies
        self._counts: Counter[str] = Counter()
        self._unauthenticated = _Unauthenticated()
        self._throttle = Throttle()

    def admit(self, accepted: socket.socket, peer: str) -> AdmittedSocket | None:
        source = sys.intern(source_of(peer))
        if not self._make_room(source, peer):
            accepted.close()
            return None
        sock = AdmittedSocket(accepted.family, accepted.type, accepted.proto, accepted.detach())
        sock.admission, sock.source, sock.transport, sock.deadline = self, source, None, None
        sock.received = 0
        self.count += 1
        self._counts[source] += 1
        self._unauthenticated.add(sock)
        return sock

    def is_unauthenticated(self, sock: AdmittedSocket) -> bool:
        return self._unauthenticated.by_file.get(sock.fileno()) is sock

    def count_input(self, sock: AdmittedSocket, size: int) -> None:
        """An unauthenticated client's request stays in memory until it is complete."""
        self._unauthenticated.count_input(sock, size)
        while self._unauthenticated.oversized_bytes > self._limits.unauthenticated_bytes:
            evicted = next(iter(self._unauthenticated.oversized))
            self._note_refusal("unauthenticated_bytes", evicted.source)
            evicted.evict()

    def request_received(self, client: _HasSocket) -> None:
        """Cancel its deadline. It may stay for as long as there is room."""
        if sock := self._find_unauthenticated(client):
            if sock.deadline:
                sock.deadline.cancel()
            if sock not in self._unauthenticated.oversized:
                sock.received = 0

    def logged_in(self, client: _HasSocket) -> None:
        if sock := self._find_unauthenticated(client):
            self._unauthenticated.discard(sock)

    def forget(self, sock: AdmittedSocket) -> None:
        self._unauthenticated.discard(sock)
        self.count -= 1
        self._counts[sock.source] -= 1
        if not self._counts[sock.source]:
            del self._counts[sock.source]

    def close_unauthenticated(self) -> None:
        for sock in list(self._unauthenticated.by_file.values()):
            sock.evict()

    def _find_unauthenticated(self, client: _HasSocket) -> AdmittedSocket | None:
        sock = client.get_extra_info("socket") if self._unauthenticated.by_file else None
        return self._unauthenticated.by_file.get(sock.fileno()) if sock else None

    def _make_room(self, source: str, peer: str) -> bool:
        if self._counts[source] >= self.room - self.room // 10 and not self._proxies.trusts(peer):
            limit, evicted = "connections from one address", self._unauthenticated.oldest(source)
        elif self.count >= self.room:
            limit, evicted = "connections", self._unauthenticated.oldest()
        elif len(self._unauthenticated.by_file) >= self._limits.unauthenticated_connections:
            limit, evicted = "unauthenticated_connections", self._unauthenticated.oldest()
        else:
            return True
        self._note_refusal(limit, evicted.source if evicted else peer)
        if evicted:
            evicted.evict()
        return evicted is not None

    def _note_refusal(self, limit: str, peer: str) -> None:
        self.refused += 1
        if self._throttle.allows(limit):
            log.warning("connection_limit", limit=limit, room=self.room, peer=peer)


class _Unauthenticated:
    """Connections by address, and addresses by their number of connections, so that no step is a search."""

    def __init__(self) -> None:
        self.by_file: dict[int, AdmittedSocket] = {}
        self.oversized: OrderedDict[AdmittedSocket, int] = OrderedDict()  # each with its bytes
        self.oversized_bytes = 0
        self._by_source: defaultdict[str, OrderedDict[AdmittedSocket, None]] = defaultdict(OrderedDict)
        self._by_number: defaultdict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)

    def add(self, sock: AdmittedSocket) -> None:
        self.by_file[sock.fileno()] = sock
        group = self._by_source[sock.source]
        group[sock] = None
        self._regroup(sock.source, len(group) - 1, len(group))

    def count_input(self, sock: AdmittedSocket, size: int) -> None:
        sock.received += size
        if sock.received > _USUAL_BYTES:
            self.oversized_bytes += sock.received - self.oversized.get(sock, 0)
            self.oversized[sock] = sock.received

    def discard(self, sock: AdmittedSocket) -> None:
        if sock not in self._by_source.get(sock.source, ()):
            return
        if sock.deadline:
            sock.deadline.cancel()
        sock.deadline = sock.transport = None
        self.oversized_bytes -= self.oversized.pop(sock, 0)
        group = self._by_source[sock.source]
        del self.by_file[sock.fileno()], group[sock]
        self._regroup(sock.source, len(group) + 1, len(group))

    def oldest(self, source: str | None = None) -> AdmittedSocket | None:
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
