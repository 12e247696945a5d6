"""Agents that are hard to stop, and one that keeps time."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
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
    def plan(self) -> dict[str, int]:
        self.schedule(3600, self.note, "in an hour")
        self.schedule(datetime.now(UTC) + timedelta(days=20), self.note, "in 20 days")
        self.schedule(200 * 86_400, self.note, "in 200 days")
        self.schedule(f"0 0 1 {(datetime.now(UTC).month + 1) % 12 + 1} *", self.note, "yearly")
        return self.times()

    @rpc
    def times(self) -> dict[str, int]:
        return {schedule.payload: schedule.time for schedule in self.list_schedules()}

    @rpc
    def notes(self) -> list[str]:
        return self.state

    def note(self, text: str) -> None:
        self.set_state([*self.state, text])
