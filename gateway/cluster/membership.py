"""A data folder in a cluster. It joins once, with all that it holds, and from then on keeps only copies."""

import secrets
from contextlib import closing

import msgspec
import structlog

from gateway.access import Address
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.leases import Leases
from gateway.cluster.replication import versions
from gateway.cluster.replication.commit_log import CommitLog, log_key
from gateway.cluster.replication.snapshots import Origin
from gateway.cluster.tokens import SharedTokens
from gateway.errors import BadRequest, Moved
from gateway.storage import DataFolder, open_file
from gateway.storage.durable import replace_file
from gateway.storage.files import check_every_page, check_format, explaining

log = structlog.get_logger()


class Membership(msgspec.Struct):
    cluster: str
    folder: str  # signs the instances that it brings, so that a join that was cut short can go on
    brought: list[Address] = []
    has_joined: bool = False


def join(folder: DataFolder, nats: JetStream, cluster_id: str, leases: Leases, tokens: SharedTokens) -> str:
    """Gives the folder's id."""
    path = folder.membership_file
    if path.exists():
        membership = msgspec.json.decode(path.read_bytes(), type=Membership)
    else:
        membership = Membership(cluster_id, secrets.token_hex(8))
    if membership.cluster != cluster_id:
        raise BadRequest(
            f"{folder.path} belongs to another cluster, or NATS has lost its data: see docs/guides/cluster.md"
        )
    if not membership.has_joined:
        _move_in(folder, nats, membership, leases, tokens)
    return membership.folder


def _move_in(
    folder: DataFolder, nats: JetStream, membership: Membership, leases: Leases, tokens: SharedTokens
) -> None:
    addresses = [Address(*address) for address in folder.addresses()]
    logs = {address: CommitLog.at_end(nats, log_key(address), membership.folder) for address in addresses}
    clashes = [f"the token {name}" for name in tokens.clashes()]
    for address, commits in logs.items():
        is_from_other_folder = commits.base and Origin.of(commits.base.snapshot).writer != membership.folder
        if is_from_other_folder and address not in membership.brought:
            clashes.append(f"the hub {address}")
        check_format(folder.instance_file(*address))
        check_every_page(folder.instance_file(*address))
    if clashes:
        raise BadRequest(
            f"{folder.path} cannot join, and its hubs are unchanged: the cluster already has "
            f"{', '.join(clashes[:10])}. Start the node that has data first, or take these out of the folder"
        )

    _save(folder, membership)
    for address, commits in logs.items():
        if not commits.base:
            with explaining(file := folder.instance_file(*address)):
                # In place of any that it has from a backup, which older copies could outrank.
                version = versions.after_commit(commits.version, secrets.token_hex(8))
                with closing(open_file(file, versions.SCHEMA)) as connection:
                    versions.write(connection, version)
                base = commits.upload(file, commits.sequence)
            try:
                commits.append(base, version=version)
            except Moved:
                raise BadRequest(f"a client has just made the hub {address} in the cluster") from None
            log.info("hub_moved_in", hub=str(address))
    membership.brought = addresses
    _save(folder, membership)
    for address in addresses:
        leases.announce(address)
    tokens.move_in()  # last, or its devices could make a hub anew before it has arrived
    _save(folder, Membership(membership.cluster, membership.folder, has_joined=True))


def _save(folder: DataFolder, membership: Membership) -> None:
    replace_file(folder.membership_file, msgspec.json.encode(membership))
