"""Setting a damaged file aside, and making a new one from what can be read of it.

aside                   moving the file, and the report on it
rebuilding, bulk        filling the new file: at once, and its large tables in steps
tables, trees, pages    reading the old file without SQLite
"""

from gateway.storage.salvage.aside import UNKNOWN_TABLES, Report, finish_interrupted, read_reports, set_aside
from gateway.storage.salvage.bulk import copy_bulk, is_being_filled
from gateway.storage.salvage.rebuilding import rebuild, salvage_if_damaged

__all__ = [
    "UNKNOWN_TABLES",
    "Report",
    "copy_bulk",
    "finish_interrupted",
    "is_being_filled",
    "read_reports",
    "rebuild",
    "salvage_if_damaged",
    "set_aside",
]
