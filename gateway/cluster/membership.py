"""A data folder in a cluster. It joins once, with all that it holds, and from then on keeps only copies."""

import os
import secrets
import shutil
from pathlib import Path

import msgspec
import structlog

from gateway.access import Address, Tokens
from gateway.cluster import snapshots
from gateway.cluster.commit_log import Base, CommitLog
from gateway.cluster.jetstream import JetStream
from gateway.cluster.leases import Leases
from gateway.cluster.tokens import SharedTokens
from gateway.errors import BadRequest, Moved
from gateway.storage import DataFolder
from gateway.storage.durable import make_private_folder, sync_folder
from gateway.storage.files import check_every_page, check_format, erase_file, explaining

log = structlog.get_logger()


class Membership(msgspec.Struct):
    cluster: str
    folder: str  # signs the instances that it brings, so that a join that was cut short can go on
    brought: list[Address] = []
    has_joined: bool = False


def join(folder: DataFolder, nats: JetStream, cluster_id: str, leases: Leases, tokens: SharedTokens) -> None:
    path = folder.membership_file
    if path.exists():
        membership = msgspec.json.decode(path.read_bytes(), type=Membership)
    else:
        membership = Membership(cluster_id, secrets.token_hex(8))
    if membership.cluster != cluster_id:
        raise BadRequest(
            f"{folder.path} belongs to another cluster, or NATS has lost its data: see docs/cluster.md"
        )
    if not membership.has_joined:
        _move_in(folder, nats, membership, leases, tokens)
    for address in folder.addresses():
        set_aside(folder, folder.instance_file(*address))
    for leftover in folder.path.glob("agents/*/.snapshot*"):
        shutil.rmtree(leftover)
    for leftover in folder.path.glob("agents/*/.*.partial"):
        leftover.unlink()


def set_aside(folder: DataFolder, file: Path) -> None:
    """The stream is the truth. But should NATS ever lose commits, this file may be all that has them."""
    if not file.exists():
        return
    previous = folder.path / "previous"
    kept = previous / file.relative_to(folder.path)
    make_private_folder(kept.parent)
    if not DataFolder(previous).access_file.exists():
        Tokens(DataFolder(previous)).close()  # which makes it a data folder that commands can read
    erase_file(kept)
    for suffix in ("-wal", ""):
        if (source := Path(f"{file}{suffix}")).exists():
            source.rename(f"{kept}{suffix}")
    sync_folder(kept.parent)
    erase_file(file)


def _move_in(
    folder: DataFolder, nats: JetStream, membership: Membership, leases: Leases, tokens: SharedTokens
) -> None:
    addresses = [Address(*address) for address in folder.addresses()]
    logs = {address: CommitLog(nats, address, writer=membership.folder) for address in addresses}
    clashes = [f"the token {name}" for name in tokens.clashes()]
    for address, commits in logs.items():
        last = commits.read_last()
        if last and last.base and address not in membership.brought and last.writer != membership.folder:
            clashes.append(f"the hub {address}")
        check_format(folder.instance_file(*address))
        check_every_page(folder.instance_file(*address))
    if clashes:
        raise BadRequest(
            f"{folder.path} cannot join, and is unchanged: the cluster already has "
            f"{', '.join(clashes[:10])}. Start the node that has data first"
        )

    _save(folder, membership)
    tokens.move_in()
    for address, commits in logs.items():
        if not commits.base:
            with explaining(file := folder.instance_file(*address)):
                snapshot = snapshots.upload(nats, commits.key, file)
            try:
                commits.append(Base(snapshot, commits.sequence))
            except Moved:
                raise BadRequest(f"a client has just made the hub {address} in the cluster") from None
            log.info("hub_moved_in", hub=str(address))
    membership.brought = addresses
    _save(folder, membership)
    leases.refresh()
    for address in addresses:
        leases.announce(address)
    _save(folder, Membership(membership.cluster, membership.folder, has_joined=True))


def _save(folder: DataFolder, membership: Membership) -> None:
    draft = folder.membership_file.with_suffix(".new")
    with draft.open("wb") as file:
        file.write(msgspec.json.encode(membership))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder.membership_file)
    sync_folder(folder.path)
