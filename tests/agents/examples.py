"""Agents that the tests talk to."""

import asyncio
from typing import ClassVar

import msgspec

from gateway import Agent, Stream, get_current_agent, rpc

ROOM = "/agents/counter/room"


class Point(msgspec.Struct):
    x: int
    y: int


class Counter(Agent):
    """Takes both flags from the query, and keeps a record of its hooks."""

    initial_state: ClassVar = {"count": 0}
    schema = "CREATE TABLE IF NOT EXISTS notes (text TEXT UNIQUE)"
    plain_property = 1

    def on_start(self):
        self.events = ["start"]
        self.errors = []
        self.closes = []
        self.changes = []
        self.gate = asyncio.Event()

    def get_connection_tags(self, connection, ctx):
        self.events.append("tags")
        return [tag for tag in ctx.query.get("tags", "").split(",") if tag]

    def should_connection_be_readonly(self, connection, ctx):
        self.events.append("readonly")
        return ctx.query.get("readonly") == "true"

    async def should_send_protocol_messages(self, connection, ctx):
        self.events.append("protocol")
        return ctx.query.get("protocol") != "false"

    def on_connect(self, connection, ctx):
        self.events.append("connect")

    def on_message(self, connection, message):
        if message == "fail":
            raise RuntimeError("on_message failed")
        connection.send(message if isinstance(message, bytes) else f"echo {message}")

    def on_close(self, connection, code, reason, was_clean):
        self.closes.append((code, reason, was_clean))

    def on_error(self, error, connection):
        self.errors.append(str(error))

    def validate_state_change(self, state, source):
        if isinstance(state, dict) and state.get("count", 0) < 0:
            raise ValueError("count cannot be negative")

    def on_state_changed(self, state, source):
        self.changes.append((state, source if source == "server" else source.id))
        if state == "upset the hook":
            raise RuntimeError("on_state_changed failed")

    def hidden(self):
        return "secret"

    @rpc
    def add(self, a: int, b: int = 10) -> int:
        return a + b

    @rpc
    def move_point(self, start_point: Point) -> Point:
        return Point(start_point.x + 1, start_point.y)

    @rpc
    def set_count(self, count: int) -> None:
        self.set_state({"count": count})

    @rpc(access="read")
    def sneak_count(self, count: int) -> None:
        self.set_state({"count": count})

    @rpc
    async def set_count_later(self, count: int) -> None:
        await asyncio.sleep(0)
        self.set_state({"count": count})

    @rpc
    def find_nothing(self) -> int | None:
        return None

    @rpc
    def not_a_number(self) -> float:
        return float("nan")

    @rpc
    def unencodable(self) -> object:
        return object()

    @rpc
    def explode(self) -> None:
        raise RuntimeError("kaboom")

    @rpc
    async def wait_for_gate(self) -> str:
        await self.gate.wait()
        self.note("through the gate")
        return "opened"

    @rpc
    def note(self, text: str) -> None:
        self.sql("INSERT INTO notes VALUES (?)", text)

    @rpc(access="read")
    def notes(self) -> list[dict]:
        return self.sql("SELECT * FROM notes")

    @rpc
    def shout(self, text: str) -> None:
        self.broadcast(text)

    @rpc(access="read")
    def who_am_i(self) -> dict:
        agent, connection, request, _ = get_current_agent()
        found = {"instance": agent.name, "hasRequest": request is not None}
        if connection:
            found |= {
                "id": connection.id,
                "tags": connection.tags,
                "state": connection.state,
                "readonly": self.is_connection_readonly(connection),
                "protocol": self.is_connection_protocol_enabled(connection),
            }
        return found

    @rpc(access="read")
    def set_my_state(self, state: object) -> None:
        get_current_agent().connection.set_state(state)

    @rpc(access="read")
    def set_my_readonly(self, readonly: bool) -> None:
        self.set_connection_readonly(get_current_agent().connection, readonly)

    @rpc(streaming=True)
    async def count_to(self, stream: Stream, last: int, ending: str = "final") -> None:
        for number in range(1, last + 1):
            stream.send(number)
            await asyncio.sleep(0)
        if ending == "raise":
            raise RuntimeError("mid-stream")
        if ending == "bare":
            stream.end()
        else:
            stream.end("finished")
        stream.send("too late")

    @rpc(streaming=True)
    async def tick_forever(self, stream: Stream) -> None:
        try:
            stream.send("tick")
            await asyncio.Event().wait()
        finally:
            self.events.append("stream stopped")
