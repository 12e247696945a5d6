"""What a trusted proxy says about a request: who sent it, and to which address."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address

from aiohttp import hdrs, web

from gateway.settings.values import parse_network

_MAX_HOPS = 20
_HOST = re.compile(r"([\w.-]{1,253}|\[[0-9a-f:.]{2,45}\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")  # as some load balancers write an address
_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    if match := _WITH_PORT.fullmatch(text):
        text = match[1] or match[2] or ""
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def source_of(peer: str) -> str:
    """What limits count as one address. A single IPv6 subscriber has a whole /64."""
    address = parse_address(peer) if ":" in peer else None
    if isinstance(address, IPv6Address):
        return f"{IPv6Address(int(address) >> 64 << 64)}/64"
    return str(address or peer)


class Proxies:
    def __init__(self, networks: Iterable[str]) -> None:
        self._networks = [parse_network(network) for network in networks]

    def trusts(self, peer: str) -> bool:
        address = parse_address(peer) if self._networks else None
        return address is not None and any(address in network for network in self._networks)

    def as_sent(self, request: web.Request) -> web.Request:
        """The request with the `remote`, `host` and `secure` of the real client."""
        if self._networks and request.remote and self.trusts(request.remote):
            scheme, host = _last(request, hdrs.X_FORWARDED_PROTO), _last(request, hdrs.X_FORWARDED_HOST)
            request = request.clone(
                remote=self._client(request.remote, header_values(request, hdrs.X_FORWARDED_FOR)),
                scheme=_SCHEMES.get(scheme.lower(), request.scheme),
                host=host if _HOST.fullmatch(host) else request.host,
            )
        return request

    def _client(self, peer: str, hops: list[str]) -> str:
        """Each proxy adds its own peer on the right. Whatever is left of an untrusted hop may be forged."""
        for hop in reversed(hops[-_MAX_HOPS:]):
            if not self.trusts(peer) or (address := parse_address(hop)) is None:
                break
            peer = str(address)
        return peer


def header_values(request: web.Request, header: str) -> list[str]:
    return [value.strip() for line in request.headers.getall(header, []) for value in line.split(",")]


def _last(request: web.Request, header: str) -> str:
    return (header_values(request, header) or [""])[-1]
