"""SQLite files and the commit path. Knows nothing of MQTT or sensors."""

from gateway.storage.database import Database, Row
from gateway.storage.durable import make_private_folder
from gateway.storage.errors import DamagedFile, NotReplicated, StorageError
from gateway.storage.files import FORMAT_VERSION, open_file
from gateway.storage.folder import DataFolder, FolderInUse
from gateway.storage.migrations import Bulk, Migrations, Repair, Schema
from gateway.storage.reads.readers import FairReaders, Readers
from gateway.storage.writer import Parameters, Replica

__all__ = [
    "FORMAT_VERSION",
    "Bulk",
    "DamagedFile",
    "DataFolder",
    "Database",
    "FairReaders",
    "FolderInUse",
    "Migrations",
    "NotReplicated",
    "Parameters",
    "Readers",
    "Repair",
    "Replica",
    "Row",
    "Schema",
    "StorageError",
    "make_private_folder",
    "open_file",
]
