"""`gateway restore`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.backup import describe_gaps, tidy_up_on_sigterm
from gateway.cli.options import Config, Data
from gateway.cli.output import local_time
from gateway.errors import counted
from gateway.settings import load_settings
from gateway.storage import DataFolder
from gateway.storage.backup.restore import restore_folder


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `gateway backup`.")],
    data: Data = None,
    config: Config = None,
) -> None:
    """Check a backup, and fill a new or empty data folder from it."""
    tidy_up_on_sigterm()
    folder = DataFolder(load_settings(config, data=data).data)
    manifest = restore_folder(file, folder)
    databases, made = counted(len(manifest.files), "database"), local_time(manifest.created_at)
    print(f"Restored {databases} from {made} into {folder.path}")
    if manifest.left_out:
        print(f"gateway: {describe_gaps(manifest)}", file=sys.stderr)
