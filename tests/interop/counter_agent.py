"""The agent that `agent_client.js` talks to."""

import asyncio
from typing import Any, ClassVar

from gateway import Agent, Stream, rpc
from gateway.errors import BadRequest


class TallyCounter(Agent):
    initial_state: ClassVar[Any] = {"count": 0}

    def should_connection_be_readonly(self, connection, ctx):
        return ctx.query.get("readonly") == "true"

    def validate_state_change(self, state, source):
        if state["count"] < 0:
            raise BadRequest("A count is never negative")

    @rpc
    def add(self, amount: int) -> int:
        self.set_state({"count": self.state["count"] + amount})
        return self.state["count"]

    @rpc
    def do_nothing(self) -> None:
        pass

    @rpc(streaming=True)
    async def count_to(self, stream: Stream, last: int, fail: bool = False) -> None:
        for number in range(1, last + 1):
            stream.send(number)
            await asyncio.sleep(0)
        if fail:
            raise BadRequest("Lost count")
        stream.end("finished")
