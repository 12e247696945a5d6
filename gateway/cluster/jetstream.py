"""The connection to NATS, behind calls that block.

It has a thread of its own, because commit threads wait for it, and the event loop may wait for them.
"""

import asyncio
import base64
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js.api import Header
from nats.js.errors import APIError, NoStreamResponseError

from gateway.errors import BadRequest
from gateway.storage import NotReplicated

T = TypeVar("T")

PATIENCE_SECONDS = 2.0
_NO_MESSAGE = 10037
_WRONG_SEQUENCE = (10071, 10164)


class Unreachable(NotReplicated):
    """NATS did not do it, or did not say so in time."""


class Conflict(Exception):
    """Somebody else has written to the subject."""


class Stored(NamedTuple):
    subject: str
    sequence: int
    data: bytes


class JetStream:
    def __init__(self, urls: str) -> None:
        self._urls = [url.strip() for url in urls.split(",")]
        self._last_error: Exception | None = None
        self._loop = asyncio.new_event_loop()
        self._client = Client()
        self.api = self._client.jetstream(timeout=PATIENCE_SECONDS)
        threading.Thread(target=self._loop.run_forever, name="nats", daemon=True).start()
        self._connecting = asyncio.run_coroutine_threadsafe(self._connect(), self._loop)

    def wait_until_connected(self) -> None:
        """For a moment. It goes on trying by itself, now and whenever the link is lost."""
        try:
            self._connecting.result(PATIENCE_SECONDS)
        except (NatsError, OSError, TimeoutError):
            if "authorization" in str(self._last_error).lower():
                raise BadRequest("NATS refuses the user name, password or token in --cluster") from None
            raise Unreachable(f"NATS is unreachable: {_explain(self._last_error)}") from None

    def close(self) -> None:
        self._connecting.cancel()
        with suppress(Exception):  # it may never have connected
            asyncio.run_coroutine_threadsafe(self._client.close(), self._loop).result(0.5)

    @property
    def max_message_bytes(self) -> int:
        return self._client.max_payload

    @property
    def server(self) -> tuple[str, int]:
        url = self._client.connected_url
        if url is None:
            raise Unreachable("NATS is unreachable")
        return url.hostname or "", url.port or 4222

    def run(self, request: Coroutine[Any, Any, T]) -> T:
        if not self._client.is_connected:
            request.close()  # or it would be sent whenever the link returns
            raise Unreachable(f"NATS is unreachable: {_explain(self._last_error)}")
        try:
            return asyncio.run_coroutine_threadsafe(request, self._loop).result()
        except (NatsError, OSError, TimeoutError) as error:
            if isinstance(error, APIError) and error.err_code in _WRONG_SEQUENCE:
                raise Conflict from None
            raise Unreachable(f"NATS cannot store anything: {_explain(error)}") from error

    def append(self, subject: str, data: bytes, after: int | None = None) -> int:
        """Gives its sequence number. Raises Conflict unless the subject's last was `after`, or 0 for none."""
        headers = None if after is None else {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(after)}
        return self.run(self.api.publish(subject, data, headers=headers)).seq

    def last(self, stream: str, subject: str) -> Stored | None:
        return self.run(self._get(stream, {"last_by_subj": subject}))

    def next(self, stream: str, subjects: str, after: int) -> Stored | None:
        return self.run(self._get(stream, {"next_by_subj": subjects, "seq": after + 1}))

    def answer(self, subject: str, work: Callable[[], object]) -> None:
        """Whoever `ask`s on this subject is answered once the work, which may block, is done."""

        async def reply(request: Msg) -> None:
            with suppress(NotReplicated):
                await asyncio.to_thread(work)
                await request.respond(b"")

        self.run(self._client.subscribe(subject, cb=reply))

    def ask(self, subjects: list[str], seconds: float) -> None:
        """Wait this long at most for an answer from each."""

        async def ask_all() -> None:
            asked: list[Awaitable[Msg]] = [self._client.request(s, timeout=seconds) for s in subjects]
            await asyncio.gather(*asked, return_exceptions=True)

        with suppress(Unreachable):
            self.run(ask_all())

    async def _connect(self) -> None:
        async def note(error: Exception) -> None:
            self._last_error = error

        await self._client.connect(
            self._urls,
            name="sensorhub-gateway",
            error_cb=note,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]  # it only sleeps that long
            ping_interval=1,
            max_outstanding_pings=3,
        )

    async def _get(self, stream: str, request: dict[str, object]) -> Stored | None:
        # Asked of the stream's leader. A consumer could be placed on a server that lags, or has just died.
        reply = await self._client.request(
            f"$JS.API.STREAM.MSG.GET.{stream}", msgspec.json.encode(request), timeout=PATIENCE_SECONDS
        )
        answer = msgspec.json.decode(reply.data)
        if error := answer.get("error"):
            if error.get("err_code") == _NO_MESSAGE:
                return None
            raise APIError(**error)
        message = answer["message"]
        return Stored(message["subject"], message["seq"], base64.b64decode(message.get("data", "")))


def key_of(name: str) -> str:
    """Any text, as one word of a subject."""
    return base64.urlsafe_b64encode(name.encode()).decode()


def name_of(key: str) -> str:
    return base64.urlsafe_b64decode(key).decode()


def _explain(error: Exception | None) -> str:
    """With no address in it, because anyone may ask for health."""
    if isinstance(error, APIError):
        return error.description or "it refuses"
    if isinstance(error, NoRespondersError | NoStreamResponseError):
        return "JetStream is off, or has no leader"
    if isinstance(error, TimeoutError):
        return "it does not answer in time"
    return "no server accepts a connection"
