"""The TLS files, read again when they change. Open connections go on with what they began with."""

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from gateway.errors import BadRequest
from gateway.settings import Tls

CHECK_SECONDS = 2.0

log = structlog.get_logger()


class Certificates:
    def __init__(self, tls: Tls) -> None:
        self._tls = tls
        self._seen = self._contents()
        self._contexts = self._load()

    def context(self, scheme: str) -> ssl.SSLContext:
        return self._contexts[scheme]

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await asyncio.to_thread(self._reload_if_changed)

    def _reload_if_changed(self) -> None:
        if (contents := self._contents()) == self._seen:
            return
        self._seen = contents
        try:
            self._contexts = self._load()
        except BadRequest as error:
            log.error("certificate_not_reloaded", reason=str(error))
        else:
            log.info("certificate_reloaded")

    def _contents(self) -> list[int | None]:
        """Not the files' times, which a swapped link or a wrong clock can leave as they were."""
        return [_fingerprint(p) for p in (self._tls.certificate, self._tls.key, self._tls.client_ca) if p]

    def _load(self) -> dict[str, ssl.SSLContext]:
        # A browser that is asked for a certificate asks its user.
        return {
            "https": self._make(self._tls.client_ca_on_https),
            "mqtts": self._make(ask_for_certificate=True),
        }

    def _make(self, ask_for_certificate: bool) -> ssl.SSLContext:
        tls, context = self._tls, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        assert tls.certificate
        with _explained("TLS needs a PEM certificate and its unencrypted key", tls.certificate, tls.key):
            context.load_cert_chain(tls.certificate, tls.key, password=lambda: b"")
        if tls.client_ca and ask_for_certificate:
            with _explained("client_ca needs the PEM certificate of an authority", tls.client_ca):
                context.load_verify_locations(tls.client_ca)
            context.verify_mode = ssl.CERT_OPTIONAL
        return context


def _fingerprint(path: Path) -> int | None:
    try:
        return hash(path.read_bytes())
    except OSError:
        return None


@contextmanager
def _explained(need: str, *paths: Path | None) -> Iterator[None]:
    files = " and ".join(str(path) for path in paths if path)
    try:
        yield
    except ssl.SSLError:
        raise BadRequest(f"cannot use {files}: {need}") from None
    except OSError as error:
        raise BadRequest(f"cannot read {files}: {error.strerror}") from None
