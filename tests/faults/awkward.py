"""Agents that are hard to stop, and one that keeps time."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from gateway import Agent, rpc


class Stubborn(Agent):
    """Each way of getting stuck first leaves the file `stuck` in the working folder."""

    @rpc
    async def hang(self) -> None:
        Path("stuck").touch()
        await asyncio.Event().wait()

    @rpc
    async def ignore_cancelling(self) -> None:
        while True:
            with suppress(asyncio.CancelledError):
                await self.hang()

    @rpc
    def block(self) -> None:
        Path("stuck").touch()
        time.sleep(600)

    @rpc
    async def block_a_thread(self) -> None:
        await asyncio.to_thread(self.block)

    async def on_close(self, *_: object) -> None:
        await asyncio.Event().wait()


class Timekeeper(Agent):
    initial_state = []  # noqa: RUF012

    @rpc
    def begin(self) -> None:
        self.schedule(3, self.note, "in three seconds")
        self.schedule(1800, self.note, "in half an hour")
        self.schedule_every(1800, self.note, "every half hour")
        self.schedule("0 * * * *", self.note, "on the hour")

    @rpc
    def notes(self) -> list[str]:
        return self.state

    def note(self, text: str) -> None:
        self.set_state([*self.state, text])
