"""Appending to streams, reading them and deleting from them."""

import asyncio
import base64
import itertools
import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from nats.js import JetStreamContext
from nats.js.api import Header
from nats.js.errors import APIError

from gateway.cluster.jetstream.connection import TIMEOUT_SECONDS, NatsConnection
from gateway.limits import MIB

_PARALLEL_RANGES = 8
# What a range is sized to hold. Its search stops at four times as much.
_MESSAGES_PER_RANGE = 8
_BYTES_PER_RANGE = MIB // 2
_NO_MESSAGE = 10037
_NOTE = "Gateway-Note"


class Stored(msgspec.Struct, frozen=True, rename={"sequence": "seq", "headers": "hdrs"}):
    subject: str
    sequence: int
    time: str  # by the server's clock, in RFC 3339
    data: bytes = b""
    headers: bytes = b""

    @property
    def note(self) -> str:
        found = re.search(rf"^{_NOTE}: (\S+)", self.headers.decode(), re.MULTILINE)
        return found[1] if found else ""


class _Answer(msgspec.Struct):
    message: Stored | None = None
    error: dict[str, Any] | None = None


class JetStream(NatsConnection):
    @property
    def api(self) -> JetStreamContext:
        return self._client.jetstream(timeout=TIMEOUT_SECONDS)

    def append(self, subject: str, data: bytes, after: int | None = None, note: str = "") -> int:
        """Gives its sequence number. Raises Conflict unless the subject's last was `after`, or 0 for none."""
        headers = {_NOTE: note} if note else {}
        if after is not None:
            headers[Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value] = str(after)
        return self.run(self.api.publish(subject, data, headers=headers or None)).seq

    def last(self, stream: str, subject: str) -> Stored | None:
        return self.run(self._get(stream, {"last_by_subj": subject}))

    def next(self, stream: str, subjects: str, after: int) -> Stored | None:
        return self.run(self._get(stream, {"next_by_subj": subjects, "seq": after + 1}))

    def walk(self, stream: str, subject: str, after: int, upto: int) -> Iterator[Stored]:
        """As `next` again and again, but fetching several ranges at once, and ahead of the caller."""
        pages = self._pages(stream, subject, after, upto)
        with ThreadPoolExecutor(1, "fetching") as thread:
            coming = thread.submit(next, pages, None)
            while (page := coming.result()) is not None:
                coming = thread.submit(next, pages, None)
                yield from page

    def subjects(self, stream: str) -> list[str]:
        return list(self.run(self.api.stream_info(stream, ">")).state.subjects or ())

    def delete(self, stream: str, subject: str, before: int | None = None) -> None:
        """A subject's messages, oldest first.

        A NATS 2.9 replica that restarts repeats a purge of one subject as a purge of them all, and so
        loses other hubs: https://github.com/nats-io/nats-server/issues/4196.
        """
        version = self._client.connected_server_version
        has_fix = (version.major, version.minor) >= (2, 10)
        if has_fix or self.run(self.api.stream_info(stream)).config.num_replicas == 1:
            self.run(self.api.purge_stream(stream, seq=before, subject=subject))
            return
        position = 0
        while (stored := self.next(stream, subject, position)) and stored.sequence < (before or math.inf):
            position = stored.sequence
            self.run(self._request("DELETE", stream, {"seq": position, "no_erase": True}))

    def _pages(self, stream: str, subject: str, after: int, upto: int) -> Iterator[list[Stored]]:
        stride = 1
        while after < upto:
            edges = sorted({min(after + n * stride, upto) for n in range(_PARALLEL_RANGES + 1)})
            ranges = self.run(self._fetch_ranges(stream, subject, edges))
            start, page = after, []
            for (found, after), edge in zip(ranges, edges[1:], strict=True):
                page += found
                if after < edge:
                    break
            yield page
            # Other subjects' messages lie between ours, so the next ranges are sized by how dense ours were.
            share = min(_MESSAGES_PER_RANGE / max(len(page), 1), _BYTES_PER_RANGE / max(_size(page), 1))
            stride = math.ceil((after - start) * share)

    async def _fetch_ranges(
        self, stream: str, subject: str, edges: list[int]
    ) -> list[tuple[list[Stored], int]]:
        """The messages between each two edges, and how far the search got."""

        async def fetch(position: int, end: int) -> tuple[list[Stored], int]:
            found: list[Stored] = []
            while (
                position < end
                and len(found) < 4 * _MESSAGES_PER_RANGE
                and _size(found) < 4 * _BYTES_PER_RANGE
            ):
                stored = await self._get(stream, {"next_by_subj": subject, "seq": position + 1})
                if stored is None or stored.sequence > end:
                    return found, end
                found.append(stored)
                position = stored.sequence
            return found, position

        return await asyncio.gather(*itertools.starmap(fetch, itertools.pairwise(edges)))

    async def _get(self, stream: str, request: dict[str, object]) -> Stored | None:
        # Asked of the stream's leader. A consumer could be placed on a server that lags, or has just died.
        return (await self._request("GET", stream, request)).message

    async def _request(self, verb: str, stream: str, request: dict[str, object]) -> _Answer:
        reply = await self._client.request(
            f"$JS.API.STREAM.MSG.{verb}.{stream}", msgspec.json.encode(request), timeout=TIMEOUT_SECONDS
        )
        answer = msgspec.json.decode(reply.data, type=_Answer)
        if (error := answer.error) and error.get("err_code") != _NO_MESSAGE:
            raise APIError(**error)
        return answer


def _size(messages: list[Stored]) -> int:
    return sum(len(stored.data) for stored in messages)


def key_of(name: str) -> str:
    """Any text, as one word of a subject."""
    return base64.urlsafe_b64encode(name.encode()).decode()


def name_of(key: str) -> str:
    return base64.urlsafe_b64decode(key).decode()
