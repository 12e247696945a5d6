"""`gateway backup`: reads the data folder, so it works whether or not a gateway is serving."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import Cluster, Config, Data
from gateway.cli.output import printable
from gateway.errors import counted
from gateway.settings import load_settings
from gateway.storage import DataFolder, StorageError
from gateway.storage.backup.archive import Manifest, pack


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The zip file to write. It must not exist.")],
    data: Data = None,
    config: Config = None,
    cluster: Cluster = None,
) -> None:
    """Copy every hub, and the tokens, into one file."""
    tidy_up_on_sigterm()
    settings = load_settings(config, data=data, cluster=cluster)
    if settings.cluster:
        from gateway.cluster.offline import copy_of_cluster

        with copy_of_cluster(settings.cluster, beside=file.parent) as folder:
            manifest = pack(folder.databases(), file)
    else:
        manifest = pack(DataFolder(settings.data).databases(), file)
    print(f"Wrote {counted(len(manifest.files), 'database')} to {file}")
    if manifest.left_out:
        raise StorageError(describe_gaps(manifest))


def describe_gaps(manifest: Manifest) -> str:
    lines = (printable(f"  {name}: {reason}") for name, reason in manifest.left_out.items())
    return "\n".join(["the backup is INCOMPLETE. It lacks:", *lines])


def tidy_up_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
