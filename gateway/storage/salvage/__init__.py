"""Setting a damaged file aside, and making a new one from what can be read of it."""

from gateway.storage.salvage.aside import UNKNOWN_TABLES, Report, finish_interrupted, read_reports, set_aside
from gateway.storage.salvage.bulk import copy_bulk
from gateway.storage.salvage.one_table import salvage_if_damaged
from gateway.storage.salvage.rebuilding import rebuild

__all__ = [
    "UNKNOWN_TABLES",
    "Report",
    "copy_bulk",
    "finish_interrupted",
    "read_reports",
    "rebuild",
    "salvage_if_damaged",
    "set_aside",
]
