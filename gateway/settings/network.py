"""Addresses in the settings: proxies, other sites' pages, and NATS servers."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from yarl import URL


def parse_network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text.strip(), strict=False)
    except ValueError:
        raise ValueError(
            f"trusted_proxies: {text!r} is no address or network, such as 127.0.0.1 or 10.0.0.0/8"
        ) from None


def parse_origin(text: str) -> str:
    """As a browser writes it: in lower case and ASCII, with no default port and no slash."""
    try:
        url = URL(text.strip())
        if url.scheme and url.raw_host and url.path_qs in ("", "/") and "*" not in text:
            return str(url.origin())
    except ValueError:
        pass
    raise ValueError(
        f"allowed_origins: {text!r} is no origin: write it as https://example.com, with no path or wildcard"
    )


def check_nats_urls(urls: str) -> None:
    """Never quotes one, since it may hold a password."""
    for text in urls.split(","):
        try:
            url = URL(text.strip())
            is_valid = url.scheme in ("nats", "tls") and url.host
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError("write cluster as nats://host:4222, or tls://…, with commas between servers")
