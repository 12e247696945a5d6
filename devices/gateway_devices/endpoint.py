"""Where a gateway is, from whichever of its addresses the user gave."""

import os
import re
import socket
import ssl
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from gateway_devices.errors import BadAddress, Unreachable

_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "mqtt": 1883, "mqtts": 8883}
_PATH = re.compile(r"(?P<prefix>[!-~]*?)(/mqtt|/agents/sensor-hub/(?P<hub>[^/]+))?/*")
_HUB = re.compile(r"(?!\.\.?$)((?![/?#])[!-~]){1,80}")


class Endpoint(NamedTuple):
    scheme: str
    host: str
    port: int
    prefix: str  # the path under which a reverse proxy serves the gateway
    hub: str | None  # None leaves the choice to the token

    @classmethod
    def parse(cls, url: str, hub: str | None = None) -> Self:
        """No error quotes the URL, which may hold a token."""
        try:
            parts = urlsplit(url.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise BadAddress("the URL has a bad host or port: it looks like http://127.0.0.1:8080") from None
        path = _PATH.fullmatch(parts.path)
        if (
            parts.scheme not in _DEFAULT_PORTS
            or not re.fullmatch(r"[\w.:%-]+", host)
            or not path
            or port == 0
        ):
            raise BadAddress("the URL is not a gateway's address, such as http://127.0.0.1:8080")
        if parts.query or "@" in parts.netloc:
            raise BadAddress("the URL cannot have a query or a password: use --token and --hub")

        if hub is None:
            hub = path["hub"]
        elif path["hub"] not in (None, hub):
            raise BadAddress(f"the URL names the hub {path['hub']}, but --hub says {hub!r}")
        if hub is not None and not _HUB.fullmatch(hub):
            raise BadAddress(f"{hub!r} cannot name a hub: use up to 80 ASCII characters, but no space / ? #")

        endpoint = cls(parts.scheme, host, port or _DEFAULT_PORTS[parts.scheme], path["prefix"], hub)
        if endpoint.is_tcp and (hub or endpoint.prefix):
            raise BadAddress(
                f"{parts.scheme}:// reaches only the token's own hub: to choose one, use http://"
            )
        return endpoint

    def __str__(self) -> str:
        return f"{self.scheme}://{self._authority}{self.prefix}"

    @property
    def is_tcp(self) -> bool:
        return self.scheme in ("mqtt", "mqtts")

    @property
    def is_secure(self) -> bool:
        return self.scheme in ("https", "wss", "mqtts")

    @property
    def path(self) -> str:
        return self.prefix + (f"/agents/sensor-hub/{self.hub}" if self.hub else "/mqtt")

    def url(self, scheme: str) -> str:
        """`scheme` is `http` or `ws`, and gains its `s` if the gateway has TLS."""
        return f"{scheme}{'s' if self.is_secure else ''}://{self._authority}{self.path}"

    def unreachable(self, cause: BaseException | str) -> Unreachable:
        return Unreachable(f"cannot reach a gateway at {self}: {_explain(cause)}")

    @property
    def _authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _explain(cause: BaseException | str) -> str:
    match cause:
        case BaseException(__cause__=OSError() as inner):  # a client library's wrapper
            return _explain(inner)
        case ssl.SSLCertVerificationError():
            return f"{cause.verify_message}. To trust your own CA, set SSL_CERT_FILE"
        case ssl.SSLError():
            return "the TLS handshake failed"
        case socket.gaierror():
            return "no such host"
        case TimeoutError():
            return "no answer in time"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case str():
            return cause
        case _:
            return "the connection closed, or something else answers there"
