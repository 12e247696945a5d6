"""Schedules and queues: calls of an agent's own methods that are stored now and run later.

api          the methods that every agent has
task         what is stored of one call
timing       seconds, dates and cron expressions
callbacks    finding a task's method, and fitting the payload to it
runner       storing, running and retrying
timetable    many deadlines on one timer
"""

from gateway.agents.tasks.callbacks import callback_name, renaming_callback
from gateway.agents.tasks.task import Retry, Schedule
from gateway.agents.tasks.timetable import Timetable

__all__ = ["Retry", "Schedule", "Timetable", "callback_name", "renaming_callback"]
