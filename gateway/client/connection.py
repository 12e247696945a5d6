"""One WebSocket, and the calls that are in flight on it."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import aiohttp
import msgspec

from gateway.client.inbox import Inbox, copy_error
from gateway.client.remote import Remote, from_close, from_handshake, from_status
from gateway.errors import GatewayError, Unavailable
from gateway.limits import MIB

Frame = dict[str, Any]
Receiver = Callable[[Frame, str | bytes], None]  # the frame is empty unless the message is a JSON object

MAX_MESSAGE_BYTES = 256 * MIB
_HEARTBEAT_SECONDS = 30  # pings tell silence from a lost connection
_CLOSE_SECONDS = 2
_DATA_TYPES = (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY)
_decode_frame = msgspec.json.Decoder(Frame).decode


class Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, receive: Receiver) -> None:
        self.ending: GatewayError | None = None
        self.reading = asyncio.create_task(self._read())
        self._socket = socket
        self._receive = receive
        self._calls: dict[str, Inbox[Frame]] = {}
        self._ids = map(str, itertools.count(1))

    async def send(self, message: str | bytes) -> None:
        if self.ending:
            raise copy_error(self.ending)
        # If the socket has just broken, the reading is about to find out why.
        try:
            if isinstance(message, str):
                await self._socket.send_str(message)
            else:
                await self._socket.send_bytes(message)
        except (aiohttp.ClientError, ConnectionError):
            await asyncio.wait([self.reading])
            raise copy_error(self.ending or from_close(1006, "")) from None

    async def replies(self, method: str, arguments: Sequence[object]) -> AsyncGenerator[Frame]:
        """Send a call, and give its frames up to the last. Raises only if some are lost."""
        call_id = next(self._ids)
        inbox = self._calls[call_id] = Inbox()
        is_running = False
        try:
            await self.send(encode({"type": "rpc", "id": call_id, "method": method, "args": arguments}))
            is_running = True
            while is_running:
                reply = await inbox.get()
                is_running = not reply.get("done", True)
                yield reply
        finally:
            del self._calls[call_id]
            if is_running:
                await self._cancel(call_id)

    async def _cancel(self, call_id: str) -> None:
        """Or a stream would run on, and count among the calls in flight."""
        with suppress(GatewayError, TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.send(encode({"type": "rpc_cancel", "id": call_id}))

    async def last_reply(self, method: str, arguments: Sequence[object]) -> Frame:
        async with aclosing(self.replies(method, arguments)) as replies:
            async for reply in replies:
                last = reply
        return last

    async def catch_up(self) -> None:
        """Wait until the gateway has read all that we sent, and we all that it sent.

        The protocol acknowledges only calls, so this makes one that no agent can have.
        """
        await self.last_reply("", ())

    async def _read(self) -> None:
        try:
            while (message := await self._socket.receive()).type in _DATA_TYPES:
                self._route(message.data)
                await asyncio.sleep(0)  # or a burst would fill an inbox before its reader had a turn
            self.ending = from_close(self._socket.close_code or 1006, message.extra or "")
        except (LookupError, TypeError, ValueError):
            self.ending = Unavailable("the gateway sent a frame that is not valid")
        finally:
            self.ending = self.ending or Unavailable("the client is closed")
            for inbox in self._calls.values():
                inbox.end(self.ending)

    def _route(self, message: str | bytes) -> None:
        frame: Frame = {}
        if isinstance(message, str):
            with suppress(ValueError, RecursionError):
                frame = _decode_frame(message)
        if frame.get("type") != "rpc" or not isinstance(frame.get("id"), str):
            self._receive(frame, message)
        elif inbox := self._calls.get(frame["id"]):  # its caller may have given up
            inbox.put(frame, len(message))


@asynccontextmanager
async def open_connection(
    remote: Remote, query: Mapping[str, str], receive: Receiver, timeout: float
) -> AsyncIterator[Connection]:
    """A connection whose greeting has arrived, if it is to get one."""
    connection = socket = None
    async with remote.session(aiohttp.ClientTimeout()) as session:
        try:
            with remote.explaining():
                async with asyncio.timeout(timeout):
                    socket = await _upgrade(session, remote, query)
                    connection = Connection(socket, receive)
                    await connection.catch_up()
            yield connection
        finally:
            if connection and socket:
                connection.reading.cancel()
                await asyncio.wait([connection.reading])
                with suppress(TimeoutError):
                    await asyncio.wait_for(socket.close(), _CLOSE_SECONDS)


async def _upgrade(
    session: aiohttp.ClientSession, remote: Remote, query: Mapping[str, str]
) -> aiohttp.ClientWebSocketResponse:
    try:
        return await session.ws_connect(
            remote.at().with_query(query), heartbeat=_HEARTBEAT_SECONDS, max_msg_size=MAX_MESSAGE_BYTES
        )
    except aiohttp.WSServerHandshakeError as error:
        cause = f"something else answers there, with HTTP {error.status}"
        raise from_handshake(error.status) or remote.unreachable(cause) from None


def encode(frame: Frame) -> str:
    return msgspec.json.encode(frame).decode()


def result_of(reply: Frame) -> Any:
    if not reply.get("success"):
        raise from_status(reply.get("status", GatewayError.status), str(reply.get("error")))
    return reply.get("result")
