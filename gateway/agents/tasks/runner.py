"""Stores an instance's tasks, runs them when they are due, and retries those that fail.

A task is written in the commit of whatever asked for it, and runs only after that commit, so it never
acts on something that a crash takes back. It is deleted in the commit that holds its last effects, so
one that a crash interrupts runs again.

The timetable holds every schedule, and the first task of every queue, unless it is running.
"""

import asyncio
import inspect
from collections import OrderedDict
from collections.abc import Awaitable, Callable

import msgspec

from gateway.agents.clock.timers import InstanceClock
from gateway.agents.features import Features
from gateway.agents.hooks import HookRunner
from gateway.agents.tasks.callbacks import bind_call, find_callback
from gateway.agents.tasks.task import Task
from gateway.agents.tasks.timetable import Timetable
from gateway.agents.tasks.timing import due_at_start, follow_jump, next_run
from gateway.errors import BadRequest, GatewayError, OverLimit
from gateway.limits import Limits
from gateway.storage import Database, Migrations
from gateway.times import Jump

_TABLE = """
CREATE TABLE IF NOT EXISTS agent_tasks (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, json TEXT NOT NULL
)
"""
SCHEMA = Migrations("agent_tasks", (_TABLE,))
_SAVE = "INSERT INTO agent_tasks (id, json) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET json = excluded.json"


class TaskRunner:
    def __init__(
        self,
        database: Database,
        hooks: HookRunner,
        clock: InstanceClock,
        now: Callable[[], float],
        limits: Limits,
        wake: Callable[[], Awaitable[Features]],
    ) -> None:
        """`wake` wakes the instance, and gives its features and agent, whose methods the tasks name."""
        self.now = now
        self.schedules: dict[str, Task] = {}
        self.queued: dict[str, Task] = {}
        self.queues: dict[str, OrderedDict[str, Task]] = {}
        self._database = database
        self._hooks = hooks
        self._limits = limits
        self._wake = wake
        self._timetable = Timetable(clock, now, self._launch)
        self._tickets: dict[str, int] = {}  # the commit that holds each task, until its first run
        self._running: set[str] = set()
        self._busy_queues: set[str] = set()
        self._bytes = 0
        self._started = False

    @property
    def next_due(self) -> float | None:
        """When the next task that is not yet running is due, in Unix seconds. It may be in the past."""
        return self._timetable.next_due

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    async def load(self) -> None:
        query = "SELECT json FROM agent_tasks ORDER BY position"
        for (json,) in await self._database.read(lambda file: file.execute(query).fetchall()):
            self._remember(msgspec.json.decode(json, type=Task))

    def start(self) -> None:
        """Nothing runs before this, so that `on_start` comes first."""
        if self._started:
            return
        self._started = True
        for task in self.schedules.values():
            task.due = due_at_start(task, self.now())
            self._set_timer(task)
        for name in self.queues:
            self._set_timer_for_first_of(name)

    @property
    def has_deadlines(self) -> bool:
        return bool(self.schedules or self.queued)

    def move_deadlines(self, jump: Jump) -> None:
        for task in [*self.schedules.values(), *self.queued.values()]:
            if task.due and task.id not in self._running:
                follow_jump(task, jump, was_running=self._started)
                self._run_again(task, task.due)
        self._timetable.follow_clock()

    def add(self, task: Task) -> None:
        _check_loadable(task)
        limits = self._limits
        if task.timing and len(self.schedules) >= limits.schedules:
            raise OverLimit(f"An instance has at most {limits.schedules} schedules")
        if not task.timing and len(self.queued) >= limits.queued_tasks:
            raise OverLimit(f"An instance has at most {limits.queued_tasks} queued tasks")
        if self._bytes + len(task.payload) > limits.task_bytes:
            raise OverLimit(f"The payloads of an instance's tasks have at most {limits.task_bytes} bytes")
        self._save(task)
        self._tickets[task.id] = self._database.ticket
        self._remember(task)
        if task.queue is None or len(self.queues[task.queue]) == 1:
            self._set_timer(task)

    def find_duplicate(self, task: Task) -> Task | None:
        """A schedule that already does what this one would."""
        assert task.timing
        for other in self.schedules.values():
            if (other.callback, other.payload) != (task.callback, task.payload) or not other.timing:
                continue
            if task.timing.repeats and other.timing == task.timing:
                return other
            # One that is running is about to go, and may be scheduling its own next run.
            if not task.timing.repeats and not other.timing.repeats and other.id not in self._running:
                return other
        return None

    def remove(self, task: Task) -> None:
        """An attempt that is under way finishes, and is the last."""
        self._database.write("DELETE FROM agent_tasks WHERE id = ?", (task.id,))
        self._bytes -= len(task.payload)
        self._tickets.pop(task.id, None)
        self._timetable.discard(task.id)
        if task.queue is None:
            del self.schedules[task.id]
            return
        del self.queued[task.id], self.queues[task.queue][task.id]
        if not self.queues[task.queue]:
            del self.queues[task.queue]
        self._set_timer_for_first_of(task.queue)

    def _remember(self, task: Task) -> None:
        self._bytes += len(task.payload)
        if task.queue is None:
            self.schedules[task.id] = task
        else:
            self.queued[task.id] = self.queues.setdefault(task.queue, OrderedDict())[task.id] = task

    def _find(self, task_id: str) -> Task | None:
        return self.schedules.get(task_id) or self.queued.get(task_id)

    def _save(self, task: Task) -> None:
        json = msgspec.json.encode(task).decode()
        self._database.write(_SAVE, (task.id, json), len(json))

    def _set_timer(self, task: Task) -> None:
        if self._started and task.queue not in self._busy_queues:
            self._timetable.set(task.id, task.due)

    def _set_timer_for_first_of(self, queue: str) -> None:
        if queue in self.queues:
            self._set_timer(next(iter(self.queues[queue].values())))

    # Running

    def _launch(self, task_id: str) -> None:
        task = self._find(task_id)
        assert task
        self._running.add(task.id)
        if task.queue is not None:
            self._busy_queues.add(task.queue)
        self._hooks.spawn(self._run(task))

    async def _run(self, task: Task) -> None:
        try:
            features = await self._wake()
        except GatewayError:
            return  # the task stays stored, for the instance that takes this one's place
        await self._wait_for_disk(task, features)
        error = await self._attempt(task, features) if self._find(task.id) else None
        self._running.remove(task.id)
        if self._find(task.id):
            self._finish_attempt(task, error)
        if task.queue is not None:
            self._busy_queues.remove(task.queue)
            self._set_timer_for_first_of(task.queue)

    async def _wait_for_disk(self, task: Task, features: Features) -> None:
        database = self._database
        is_on_disk = self._tickets.pop(task.id, 0) <= database.committed
        # An async method tends to act on the outside world. Waiting until the task before it is deleted
        # on disk means that a crash repeats one such act, not a run of them.
        method = find_callback(features, task.callback)
        if not is_on_disk or inspect.iscoroutinefunction(inspect.unwrap(method)):
            committed = asyncio.Event()
            database.after_commit(committed.set)
            await committed.wait()
        await database.pause(through_failure=True)

    async def _attempt(self, task: Task, features: Features) -> Exception | None:
        try:
            await self._hooks.call(bind_call(features, task.callback, task.payload))
        except Exception as error:
            return error
        return None

    def _finish_attempt(self, task: Task, error: Exception | None) -> None:
        now, task.original = self.now(), None
        if error and task.failures + 1 < task.retry.attempts:
            task.failures += 1
            self._run_again(task, now + task.retry.pause_after(task.failures))
            return
        if task.timing and task.timing.repeats:
            task.failures = 0
            self._run_again(task, next_run(task.timing, now))
        else:
            self.remove(task)
        if error:
            self._hooks.failed(error, task.callback)

    def _run_again(self, task: Task, due: float) -> None:
        task.due = due
        self._save(task)
        self._set_timer(task)


def _check_loadable(task: Task) -> None:
    """Nothing checks the types that an agent passes, and one unreadable task would stop every start."""
    if task.timing is None and not isinstance(task.queue, str):
        raise BadRequest(f"A queue's name is text, not {task.queue!r:.100}")
    try:
        msgspec.json.decode(msgspec.json.encode(task), type=Task)
    except (TypeError, ValueError) as error:
        raise BadRequest(f"The task for {task.callback} cannot be stored: {error}") from None
