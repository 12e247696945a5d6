"""The connection to NATS, behind calls that block.

It has a thread of its own, because commit threads wait for it, and the event loop may wait for them.
"""

import asyncio
import concurrent.futures
import ssl
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import closing, suppress
from typing import Any, TypeVar

import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NoStreamResponseError

from gateway.errors import BadRequest
from gateway.storage import NotReplicated

T = TypeVar("T")

TIMEOUT_SECONDS = 2.0
_STUCK_SECONDS = 2 * TIMEOUT_SECONDS  # after which the library's own time limits have failed
_ROUNDS_UNTIL_DOWN = 3  # of attempts at every server. One that is up is reached in the first.
_WRONG_SEQUENCE = (10071, 10164)

log = structlog.get_logger()


class Unreachable(NotReplicated):
    """NATS did not do it, or did not say so in time."""


class Conflict(Exception):
    """Somebody else has written to the subject."""


class NatsConnection:
    def __init__(self, urls: str) -> None:
        self.was_down = False  # every server was, as in a power cut. Whoever acts on that clears it.
        self._failed_attempts = 0
        self._urls = [url.strip() for url in urls.split(",")]
        self._last_error: Exception | None = None
        self._loop = asyncio.new_event_loop()
        self._client = Client()
        self._answerers: dict[str, Callable[[Msg], Awaitable[None]]] = {}
        self._has_connected = threading.Event()
        threading.Thread(target=self._run_loop, name="nats", daemon=True).start()
        self._connecting = asyncio.run_coroutine_threadsafe(self._stay_connected(), self._loop)

    def wait_until_connected(self) -> None:
        """For a moment. It goes on trying by itself, now and whenever the link is lost."""
        if not self._has_connected.wait(_STUCK_SECONDS):
            if _is_wrong_login(self._last_error):
                raise BadRequest("NATS refuses the user name, password or token in --cluster")
            raise self._no_link()

    def close(self) -> None:
        async def shut_down() -> None:
            with suppress(Exception):  # it may never have connected
                await asyncio.wait_for(self._client.close(), 0.4)
            others = asyncio.all_tasks() - {asyncio.current_task()}  # the library leaves some behind
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self._connecting.cancel()
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(shut_down(), self._loop).result(0.5)
            self._loop.call_soon_threadsafe(self._loop.stop)

    @property
    def max_message_bytes(self) -> int:
        return self._client.max_payload

    @property
    def server(self) -> tuple[str, int]:
        url = self._client.connected_url
        if url is None:
            raise Unreachable("NATS is unreachable")
        return url.hostname or "", url.port or 4222

    @property
    def server_id(self) -> str:
        """Of the process that it is, or last was, connected to. Only when this changes can data be lost."""
        return str(self._client._server_info.get("server_id", ""))  # the library does not publish it

    def run(self, request: Coroutine[Any, Any, T]) -> T:
        if not self._client.is_connected or self._connecting.cancelled():
            request.close()  # or it would be sent whenever the link returns
            raise self._no_link()
        self._failed_attempts = 0
        running = asyncio.run_coroutine_threadsafe(request, self._loop)
        try:
            return running.result(_STUCK_SECONDS)
        except (NatsError, OSError, concurrent.futures.CancelledError) as error:
            running.cancel()
            if isinstance(error, APIError) and error.err_code in _WRONG_SEQUENCE:
                raise Conflict from None
            if not self._client.is_connected:  # it was lost with the request under way
                raise self._no_link() from error
            raise Unreachable(f"NATS cannot store anything: {_explain(error)}") from error

    def answer(self, subject: str, work: Callable[[], object]) -> None:
        """Whoever `ask`s on this subject is answered once the work, which may block, is done."""

        async def reply(request: Msg) -> None:
            with suppress(NotReplicated):
                await asyncio.to_thread(work)
                await request.respond(b"")

        self.run(self._client.subscribe(subject, cb=reply))
        self._answerers[subject] = reply

    def ask(self, subjects: list[str], seconds: float) -> bool:
        """Wait this long at most for an answer from each. Says whether there was any."""

        async def ask_all() -> bool:
            asked: list[Awaitable[Msg]] = [self._client.request(s, timeout=seconds) for s in subjects]
            return any(isinstance(a, Msg) for a in await asyncio.gather(*asked, return_exceptions=True))

        with suppress(Unreachable):
            return self.run(ask_all())
        return False

    def _no_link(self) -> Unreachable:
        return Unreachable(f"NATS is unreachable: {_explain(self._last_error)}")

    def _run_loop(self) -> None:
        with closing(self._loop):
            self._loop.run_forever()

    async def _stay_connected(self) -> None:
        """The library reconnects by itself, mostly. Where it does not, a new client takes over.

        It gives up for good after an error from the server, and waits for ever to send its last bytes
        to one that is frozen or cut off.
        """
        while True:
            try:
                await self._connect()
                for subject, reply in self._answerers.items():
                    await self._client.subscribe(subject, cb=reply)
                was_connected = False  # `connect` also returns if the server hangs up without a word
                while was_connected or self._client.is_connected:
                    if was_connected := self._client.is_connected:
                        self._last_error = None
                        self._has_connected.set()
                    await asyncio.sleep(TIMEOUT_SECONDS)
            except Exception as error:
                await self._note(error)
            old, self._client = self._client, Client()
            with suppress(Exception):
                await asyncio.wait_for(old.close(), 0.25)
            await asyncio.sleep(0.25)

    async def _note(self, error: Exception) -> None:
        """A refusal often arrives as a bare reset, and other servers may be down. Neither hides a cause."""
        if _refusal(error) or not _refusal(self._last_error):
            self._last_error = error
        if self._has_connected.is_set() and not self._client.is_connected:
            self._failed_attempts += 1
            servers = max(len(self._urls), len(self._client.servers))
            if self._failed_attempts > _ROUNDS_UNTIL_DOWN * servers and not self.was_down:
                self.was_down = True
                log.error("nats_down")

    async def _connect(self) -> None:
        await self._client.connect(
            self._urls,
            name="sensorhub-gateway",
            error_cb=self._note,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]  # it only sleeps that long
            ping_interval=1,
            max_outstanding_pings=3,
        )


def _is_wrong_login(error: Exception | None) -> bool:
    return "authorization" in str(error).lower()


def _refusal(error: Exception | None) -> str | None:
    """Why a server that is running cannot be connected to."""
    if _is_wrong_login(error):
        return "it refuses the user name, password or token"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not trusted, has expired, or is for another name"
    if "maximum connections" in str(error).lower():
        return "it has reached its limit of connections"
    return None


def _explain(error: Exception | None) -> str:
    """With no address in it, because anyone may ask for health."""
    if refusal := _refusal(error):
        return refusal
    if isinstance(error, APIError):
        return error.description or "it refuses"
    if isinstance(error, NoRespondersError | NoStreamResponseError):
        return "JetStream is off, or has no leader"
    if isinstance(error, TimeoutError):
        return "it does not answer in time"
    return "no server accepts a connection"
