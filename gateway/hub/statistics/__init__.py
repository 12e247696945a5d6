"""The questions that people keep sensors for: how much a day, for how long, and what it cost.

feature     what a hub offers
calendar    hours, days, weeks, months and years in a time zone
points      a series' figures for each of them
tariffs     prices over time
"""

from gateway.hub.statistics.feature import Statistics

__all__ = ["Statistics"]
