"""Clients that do exactly what a test says, and nothing by themselves."""

import asyncio
import itertools
import json
from collections.abc import Callable
from typing import Any, Self

from aiohttp import ClientWebSocketResponse, WSMsgType

from gateway.testing import packets
from gateway.testing.packets import Packet
from gateway.testing.waiting import PATIENCE

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class MqttClient:
    """Over an aiohttp WebSocket, or a TCP (reader, writer) pair."""

    def __init__(self, link: Streams | ClientWebSocketResponse, version: int = 4) -> None:
        self.link = link
        self.version = version
        self.connack: Packet | None = None
        self._buffer = bytearray()
        self._packet_ids = itertools.cycle(range(1, 65536))

    @classmethod
    async def over_tcp(cls, port: int, version: int = 4, **options: Any) -> Self:
        return cls(await asyncio.open_connection("127.0.0.1", port, **options), version)

    async def send(self, data: bytes) -> None:
        if isinstance(self.link, tuple):
            self.link[1].write(data)
            await self.link[1].drain()
        else:
            await self.link.send_bytes(data)

    async def receive(self) -> Packet | None:
        """The next packet, or None if the gateway has closed the connection."""
        async with asyncio.timeout(PATIENCE):
            while (packet := packets.take_packet(self._buffer, self.version)) is None:
                if not (data := await self._read()):
                    return None
                self._buffer += data
        return packet

    async def expect(self, kind: int) -> Packet:
        packet = await self.receive()
        assert packet and packet.kind == kind, packet
        return packet

    async def connect(self, client_id: str = "", **options: Any) -> Self:
        await self.send(packets.connect(self.version, client_id, **options))
        self.connack = await self.expect(packets.CONNACK)
        return self

    async def send_publish(self, topic: str, payload: str | bytes = b"", **options: Any) -> None:
        options.setdefault("packet_id", next(self._packet_ids))
        await self.send(packets.publish(self.version, topic, payload, **options))

    async def publish(
        self, topic: str, payload: str | bytes = b"", qos: int = 1, **options: Any
    ) -> Packet | None:
        """Gives the PUBACK or PUBREC, or None if the gateway closed the connection instead."""
        await self.send_publish(topic, payload, qos=qos, **options)
        answer = await self.receive() if qos else None
        if answer and answer.kind == packets.PUBREC and not answer.reason:
            await self.send(packets.ack(packets.PUBREL, answer.packet_id))
            await self.expect(packets.PUBCOMP)
        return answer

    async def subscribe(self, *filters: str, **options: Any) -> list[int]:
        await self.send(packets.subscribe(self.version, *filters, **options))
        return (await self.expect(packets.SUBACK)).codes

    async def until_pong(self) -> list[Packet]:
        """Everything that arrives before the answer to a ping."""
        await self.send(packets.PINGREQ)
        earlier = []
        while (packet := await self.receive()) and packet.kind != packets.PINGRESP:
            earlier.append(packet)
        assert packet, "closed before the answer to a ping"
        return earlier

    async def close(self) -> None:
        """Drop the connection, with no DISCONNECT."""
        if isinstance(self.link, tuple):
            self.link[1].transport.abort()
        else:
            await self.link.close()

    async def _read(self) -> bytes:
        if isinstance(self.link, tuple):
            try:
                return await self.link[0].read(1 << 16)
            except ConnectionError:
                return b""
        message = await self.link.receive()
        assert message.type != WSMsgType.TEXT, f"an MQTT client got a text frame: {message.data}"
        return message.data if message.type == WSMsgType.BINARY else b""


class WebClient:
    def __init__(self, socket: ClientWebSocketResponse) -> None:
        self.socket = socket
        self.skipped: list[Any] = []  # what arrived while `call` waited for its reply
        self._ids = map(str, itertools.count(1))

    async def send(self, **frame: object) -> None:
        await self.socket.send_json(frame)

    async def receive(self) -> Any:
        """The next message: a decoded JSON object, other text, bytes, or None once closed."""
        message = await self.socket.receive(PATIENCE)
        if message.type == WSMsgType.TEXT:
            return json.loads(message.data) if message.data.startswith("{") else message.data
        return message.data if message.type == WSMsgType.BINARY else None

    async def greeting(self) -> Any:
        """Read the three connect frames, and give the state."""
        frames = [await self.receive() for _ in range(3)]
        assert [f["type"] for f in frames] == ["cf_agent_identity", "cf_agent_state", "cf_agent_mcp_servers"]
        return frames[1]["state"]

    async def state_where(self, condition: Callable[[Any], object]) -> Any:
        while not ((frame := await self.receive())["type"] == "cf_agent_state" and condition(frame["state"])):
            pass
        return frame["state"]

    async def send_call(self, method: str, *arguments: object) -> str:
        call_id = next(self._ids)
        await self.send(type="rpc", id=call_id, method=method, args=arguments)
        return call_id

    async def call(self, method: str, *arguments: object) -> dict[str, Any]:
        """The reply frame."""
        call_id = await self.send_call(method, *arguments)
        while not (isinstance(frame := await self.receive(), dict) and frame.get("id") == call_id):
            assert frame is not None, "closed before the reply"
            self.skipped.append(frame)
        return frame

    async def result(self, method: str, *arguments: object) -> Any:
        reply = await self.call(method, *arguments)
        assert reply["success"], reply
        return reply.get("result")

    async def everything_so_far(self) -> list[Any]:
        """All that was sent to this client and not yet read, found with a call that fails."""
        await self.call("noSuchMethod")
        skipped, self.skipped = self.skipped, []
        return skipped
