"""Markdown to paste into docs/reference/performance.md."""

import os
import platform
import re
import sqlite3
from pathlib import Path

import psutil


class Table:
    def __init__(self, *headings):
        self.headings = headings
        self.rows = []

    def add(self, *cells):
        self.rows.append([*cells, *[""] * (len(self.headings) - len(cells))])

    def __str__(self):
        heading, *rows = (f"| {' | '.join(row)} |" for row in (self.headings, *self.rows))
        return "\n".join([heading, "|---" * len(self.headings) + "|", *rows])


def describe_machine(folder):
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    disk = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {disk.fstype} on {disk.device}, "
        f"Linux {platform.release().partition('-')[0]}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )
