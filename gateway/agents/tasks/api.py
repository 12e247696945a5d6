"""The methods by which an agent has its own methods run later."""

from datetime import datetime
from typing import Protocol

from gateway.agents.features import Features
from gateway.agents.tasks.callbacks import Callback, describe_call
from gateway.agents.tasks.runner import TaskRunner
from gateway.agents.tasks.task import Retry, Schedule, Task
from gateway.agents.tasks.timing import read_interval, read_when

_THREE_ATTEMPTS = Retry()


class HasTasks(Protocol):
    tasks: TaskRunner
    features: Features


class Scheduling:
    """`method` is a method of this agent or its features, or its name. It takes the payload, or nothing."""

    _instance: HasTasks

    def schedule(
        self,
        when: float | datetime | str,
        method: Callback,
        payload: object = None,
        *,
        timezone: str | None = None,
        idempotent: bool = False,
        retry: Retry = _THREE_ATTEMPTS,
    ) -> Schedule:
        """Run a method after some seconds, at a date, or by a cron expression in `timezone` or else UTC.

        The same cron, method and payload gives the schedule that exists. With `idempotent`, so does the
        same method and payload for a single run, whatever its time.
        """
        task = self._new_task(method, payload, retry)
        task.timing, task.due = read_when(when, timezone, self._instance.tasks.now())
        return self._add_schedule(task, idempotent or task.timing.repeats)

    def schedule_every(
        self, seconds: float, method: Callback, payload: object = None, *, retry: Retry = _THREE_ATTEMPTS
    ) -> Schedule:
        """Run a method after this long, and as long after each run ends. Asking twice makes one schedule."""
        task = self._new_task(method, payload, retry)
        task.timing, task.due = read_interval(seconds, self._instance.tasks.now())
        return self._add_schedule(task, idempotent=True)

    def list_schedules(self) -> list[Schedule]:
        """The soonest first."""
        tasks = self._instance.tasks.schedules.values()
        return [task.as_schedule() for task in sorted(tasks, key=lambda task: task.due)]

    def get_schedule_by_id(self, schedule_id: str) -> Schedule | None:
        task = self._instance.tasks.schedules.get(schedule_id)
        return task.as_schedule() if task else None

    def cancel_schedule(self, schedule_id: str) -> bool:
        """Says whether there was such a schedule."""
        return self._remove_task(self._instance.tasks.schedules.get(schedule_id))

    def queue(
        self, method: Callback, payload: object = None, *, name: str = "", retry: Retry = _THREE_ATTEMPTS
    ) -> str:
        """Run a method once the tasks ahead of it in the queue of this `name` are done. Gives its id."""
        task = self._new_task(method, payload, retry)
        task.queue = name
        self._instance.tasks.add(task)
        return task.id

    def dequeue(self, task_id: str) -> bool:
        """Says whether there was such a task."""
        return self._remove_task(self._instance.tasks.queued.get(task_id))

    def dequeue_all(self, name: str = "") -> None:
        """Empty one queue."""
        for task_id in list(self._instance.tasks.queues.get(name, ())):
            self.dequeue(task_id)

    def _new_task(self, method: Callback, payload: object, retry: Retry) -> Task:
        callback, json = describe_call(self._instance.features, method, payload)
        return Task(callback=callback, payload=json, retry=retry)

    def _add_schedule(self, task: Task, idempotent: bool) -> Schedule:
        if idempotent and (existing := self._instance.tasks.find_duplicate(task)):
            return existing.as_schedule()
        self._instance.tasks.add(task)
        return task.as_schedule()

    def _remove_task(self, task: Task | None) -> bool:
        if task:
            self._instance.tasks.remove(task)
        return task is not None
