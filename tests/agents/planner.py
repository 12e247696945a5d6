"""An agent that notes which of its tasks ran, in memory and in its file."""

import asyncio

from msgspec import Struct

from gateway import Agent, get_current_agent, rpc
from gateway.agents.tasks import Retry


class Order(Struct):
    litres: int


class Planner(Agent):
    schema = "CREATE TABLE IF NOT EXISTS notes (note)"

    def on_start(self):
        self.ran, self.errors = [], []
        self.gate = asyncio.Event()

    def on_error(self, error, connection):
        self.errors.append((str(error), connection))

    def note(self, payload):
        self.ran.append(payload)
        self.sql("INSERT INTO notes VALUES (?)", str(payload))

    def note_caller(self):
        self.ran.append(get_current_agent())

    def water(self, order: Order):
        self.ran.append(order)

    def fail(self, payload):
        self.ran.append(payload)
        raise RuntimeError("no luck")

    def again(self):
        self.ran.append("again")
        self.schedule(10, self.again, idempotent=True)

    async def wait_at_gate(self, payload):
        self.ran.append(payload)
        await self.gate.wait()

    async def await_cancelled(self):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    def note_once_allowed(self, payload):
        if not self.sql("SELECT * FROM notes WHERE note = 'allowed'"):
            raise RuntimeError("not yet")
        self.note(payload)

    @rpc
    def allow(self) -> None:
        self.note("allowed")

    @rpc
    def plan_caller(self) -> None:
        self.queue(self.note_caller)

    @rpc
    def plan_blocked(self) -> None:
        patient = Retry(attempts=10_000, first_seconds=0.05, longest_seconds=0.05)
        self.queue(self.note_once_allowed, "first", retry=patient)
        self.queue(self.note, "second")
        self.schedule(0, self.note_once_allowed, "delayed", retry=patient)
        self.schedule("0 0 1 1 *", self.note, "new year")

    @rpc
    def schedules(self) -> list:
        return self.list_schedules()
