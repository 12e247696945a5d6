"""The questions that people keep sensors for: how much a day, for how long, and what it cost.

feature     what a hub offers
calendar    hours, days, weeks, months and years in a time zone
points      a series' figures for each of them
tariffs     prices over time
reports     the same for people and assistants, with `ranges` of time in words and a `search` by name
"""

from gateway.hub.statistics.feature import Statistics
from gateway.hub.statistics.reports import Reports

__all__ = ["Reports", "Statistics"]
