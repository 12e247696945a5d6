"""A serving gateway as one node of a cluster."""

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from typing import TypeVar

import structlog
from aiohttp import web

from gateway.access import ANONYMOUS, Address, Credential, Grant, Role
from gateway.agents import Agent
from gateway.agents.runtime.instance import Instance
from gateway.cluster.disk import Disk
from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.founding import Identity, found, upgrade
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.leases import RENEW_SECONDS, Leases, Node
from gateway.cluster.membership import join
from gateway.cluster.peers import Hop, bind_peer_port, serving_peers, tls_contexts
from gateway.cluster.recovery.copies import Copies
from gateway.cluster.recovery.diverged import merge_diverged
from gateway.cluster.recovery.members import MemberList
from gateway.cluster.recovery.procedure import Recovery
from gateway.cluster.relay import NotThere, Relay
from gateway.cluster.replica import Replica
from gateway.cluster.replication.commit_log import sweep
from gateway.cluster.tokens import REFRESH_SUBJECT, SharedTokens, tell_nodes
from gateway.errors import GatewayError, Moved, Unavailable
from gateway.hub.series.records import Record
from gateway.logs import Throttle
from gateway.server.core import GATEWAY, Gateway, run_gateway
from gateway.server.net.sockets import BaseSocket
from gateway.server.net.websocket import WebSocket
from gateway.settings import Settings
from gateway.storage import DataFolder, StorageError

T = TypeVar("T")

WAIT_FOR_OWNER_SECONDS = 12  # a client that comes during a failover is held, not refused
SWEEP_SECONDS = 600
_ASK_AGAIN_SECONDS = 0.1
_RESTART_SECONDS = 10  # between attempts to start an instance whose agent or file fails
_MERGE_SECONDS = 2  # between looks for a diverged copy
_STARTS_AT_ONCE = 4

log = structlog.get_logger()


@asynccontextmanager
async def open_node(settings: Settings, agents: Iterable[type[Agent]]) -> AsyncIterator[Gateway]:
    """`open_gateway`, for a cluster. It waits for as long as NATS is unreachable."""
    assert settings.cluster
    folder = DataFolder(settings.data)
    async with AsyncExitStack() as stack:
        stack.enter_context(folder.locked())
        nats = stack.enter_context(closing(JetStream(settings.cluster)))
        leases = Leases(nats, settings.limits)
        tokens = stack.enter_context(closing(SharedTokens(folder, nats, leases)))

        def arrive() -> tuple[Identity, str, tuple[str, int]]:
            nats.wait_until_connected()
            identity = found(nats)
            folder_id = join(folder, nats, identity.id, leases, tokens)
            upgrade(nats, identity)
            tokens.refresh()
            return identity, folder_id, nats.server

        identity, folder_id, server = await _retry_until_reachable(arrive)
        accepting, connecting = tls_contexts(identity.certificate, folder.path)
        port = stack.enter_context(bind_peer_port(settings.cluster_address, server))
        me = Node(secrets.token_hex(4), *port.getsockname()[:2])
        relay = Relay(leases, connecting)
        stack.push_async_callback(relay.close)
        members = MemberList(nats, folder_id, me.id, settings.limits.missing_node_seconds)
        node = ClusterNode(me, folder, nats, leases, members, tokens, relay)
        stack.push_async_callback(node.leave)  # after the gateway has committed and stopped
        await _retry_until_reachable(node.begin)  # first, since a bridge asks for its hub at once
        gateway = await stack.enter_async_context(run_gateway(settings, agents, folder, tokens, cluster=node))
        await stack.enter_async_context(serving_peers(gateway, port, accepting, node.is_mine))
        for chore in (node.follow_leases(gateway), node.recover(gateway), node.merge_diverged_copies()):
            stack.callback(asyncio.create_task(chore).cancel)
        log.info("node_joined", node=me.id, host=me.host, port=me.port)
        yield gateway


async def _retry_until_reachable(work: Callable[[], T]) -> T:
    throttle = Throttle()
    while True:
        try:
            return await asyncio.to_thread(work)
        except Unreachable as error:
            if throttle.allows(str(error)):
                log.warning("waiting_for_nats", reason=str(error))
            await asyncio.sleep(RENEW_SECONDS)


def _disk_failure(instance: Instance, hung_seconds: float) -> str | None:
    """Why its commits fail, if that is this node's disk and not NATS."""
    database, replica = instance.database, instance.database.replica
    if instance.ending or not isinstance(replica, Replica):
        return None
    if database.failure:
        return database.failure if database.failure.startswith("cannot write to disk") else None
    since = replica.writing_since
    is_hung = since and time.monotonic() - since > hung_seconds
    return "cannot write to disk: it does not answer" if is_hung else None


class ClusterNode:
    def __init__(
        self,
        me: Node,
        folder: DataFolder,
        nats: JetStream,
        leases: Leases,
        member_list: MemberList,
        tokens: SharedTokens,
        relay: Relay,
    ) -> None:
        self.problem: str | None = None
        self._me = me
        self._folder = folder
        self._nats = nats
        self._leases = leases
        self._member_list = member_list
        self._copies = Copies(folder, nats, leases, member_list)
        self._disk = Disk(folder.path)
        self._nats_problem: str | None = None
        self._key = secrets.token_bytes(16)  # of the calls that this node makes itself
        self._tokens = tokens
        self._relay = relay
        self._leaving = threading.Event()
        self._renewing = threading.Lock()
        self._placing: dict[Address, asyncio.Task[Node]] = {}
        self._throttle = Throttle()

    # The lease, on a thread, so that a busy event loop does not lose it

    def begin(self) -> None:
        self._copies.clean_up()
        # A running node notices a loss at its next renewal, but only if nobody has renewed before it.
        self._leases.refresh()
        if not tell_nodes(self._nats, self._leases) and not self._member_list.knows_server():
            self._member_list.raise_alarm(has_copies=bool(self._copies.addresses()))
        self._renew()
        self._nats.answer(f"{REFRESH_SUBJECT}.{self._me.id}", self._renew_and_catch_up)
        threading.Thread(target=self._keep_lease, name="lease", daemon=True).start()
        threading.Thread(target=self._watch_disk, name="disk", daemon=True).start()
        threading.Thread(target=self._keep_sweeping, name="sweeper", daemon=True).start()
        tell_nodes(self._nats, self._leases)  # those that are alive renew, and so can be told from the dead
        with suppress(Unreachable):
            self._renew()

    async def leave(self) -> None:
        def give_up_lease() -> None:
            with suppress(Unreachable):
                with self._renewing:
                    self._leases.leave(self._me)
                    self._member_list.leave()
                tell_nodes(self._nats, self._leases)

        self._leaving.set()
        if not self._nats_problem:
            await asyncio.to_thread(give_up_lease)

    def _keep_lease(self) -> None:
        while not self._leaving.wait(RENEW_SECONDS):
            try:
                self._renew()
                self._note_problem(None)
                self._catch_up()
            except Unreachable as error:
                self._note_problem(str(error))
            except Exception as error:
                if self._throttle.allows(type(error)):
                    log.exception("node_failed")

    def _renew(self) -> None:
        with self._renewing:
            if self._leaving.is_set():
                return
            server_id = self._nats.server_id
            self._leases.renew(self._me, is_unfit=bool(self._disk.problem))
            if self._leases.has_lost_data:
                self._member_list.raise_alarm()
                self._leases.has_lost_data = False
                log.error("nats_lost_data")
            elif self._nats.was_down and not self._member_list.knows_server():
                self._member_list.raise_alarm()  # the leases can be whole though commits are lost
            self._nats.was_down = False
            self._member_list.update(self._leases.has_gone, server_id)

    def _renew_and_catch_up(self) -> None:
        self._renew()
        self._catch_up()

    def _catch_up(self) -> None:
        if self._leaving.is_set():
            return
        try:
            self._tokens.refresh()
        except StorageError as error:
            if isinstance(error, Unreachable):
                raise
            self._disk.note_error(error.__cause__)
            if self._throttle.allows("tokens_not_copied"):
                log.error("tokens_not_copied", error=str(error))
        self._leases.refresh()
        if self._disk.problem:
            self._leases.hand_over(self._me, RENEW_SECONDS)
        if self._is_housekeeper:
            self._leases.place_orphans(RENEW_SECONDS)

    def _watch_disk(self) -> None:
        """On a thread of its own, which a disk that hangs can hold."""
        while not self._leaving.wait(RENEW_SECONDS):
            self._disk.check()

    def _keep_sweeping(self) -> None:
        while not self._leaving.wait(SWEEP_SECONDS):
            if self._is_housekeeper:
                with suppress(Unreachable):
                    sweep(self._nats)

    @property
    def _is_housekeeper(self) -> bool:
        """Any node could, and this only spares the others the work."""
        return (self._leases.fit_nodes or self._leases.nodes)[:1] == [self._me]

    def _note_problem(self, problem: str | None) -> None:
        if problem and not self._nats_problem:
            log.error("nats_failing", reason=problem)
        elif self._nats_problem and not problem:
            log.info("nats_recovered")
        self._nats_problem, self.problem = problem, problem or self._disk.problem

    # This node's instances

    def replica_of(self, address: Address) -> Replica:
        if self._is_owned_elsewhere(address):  # spares the file, thread and room that opening it would take
            raise Moved("The hub is on another node")
        return Replica(self._nats, self._leases, self._member_list, self._copies, self._disk, address)

    def addresses(self) -> Collection[Address]:
        return self._leases.owners

    def nodes(self) -> dict[str, int]:
        owners = list(self._leases.owners.values())
        return {node.id: owners.count(node.id) for node in self._leases.nodes}

    def _is_owned_elsewhere(self, address: Address) -> bool:
        return self._leases.owners.get(address, self._me.id) != self._me.id

    async def is_mine(self, address: Address) -> bool:
        if self._leases.owner(address) != self._me:
            with suppress(Unreachable):
                await asyncio.to_thread(self._leases.refresh)
        return self._leases.owner(address) == self._me

    async def follow_leases(self, gateway: Gateway) -> None:
        """Start what this node owns, though no client comes, and let go of what it does not."""
        registry, turns = gateway.registry, asyncio.Semaphore(_STARTS_AT_ONCE)

        async def start(address: Address) -> None:
            pause = 0.0
            async with turns:
                try:
                    if self._leases.owners.get(address) == self._me.id:
                        await registry.get(address)
                except GatewayError as error:  # it has been logged
                    pause = RENEW_SECONDS if isinstance(error, Unreachable) else _RESTART_SECONDS
            await asyncio.sleep(pause)
            starting.remove(address)

        starting: set[Address] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                mine = {address for address, n in list(self._leases.owners.items()) if n == self._me.id}
                registry.give_up(self._is_owned_elsewhere)
                for address in mine - starting - {instance.address for instance in registry.instances}:
                    starting.add(address)
                    tasks.create_task(start(address))
                running = {instance.address for instance in registry.instances}
                for address in filter(self._is_owned_elsewhere, self._copies.served.keys() - running):
                    self._copies.served.pop(address, None)
                hung_seconds = gateway.settings.limits.hung_commit_seconds
                failures = (_disk_failure(instance, hung_seconds) for instance in registry.instances)
                self._disk.note_commits(next(filter(None, failures), None))
                self._relay.disconnect_former_owners()
                await asyncio.sleep(RENEW_SECONDS / 2)

    async def recover(self, gateway: Gateway) -> None:
        await Recovery(self._leases, self._member_list, self._copies, gateway.registry).run()

    async def merge_diverged_copies(self) -> None:
        async def import_readings(address: Address, records: list[Record]) -> None:
            if address in self._leases.owners:  # else it has been destroyed since
                hop = Hop(address, self._key, Grant("$recovery", Role.ADMIN), self._me.host, True, False)
                await self._relay.call(await self._place(address), hop, "importReadings", records)

        while True:
            try:
                await merge_diverged(self._folder, import_readings)
            except (GatewayError, OSError) as error:
                if self._throttle.allows("diverged_readings_waiting"):
                    log.warning("diverged_readings_waiting", reason=str(error))
            await asyncio.sleep(_MERGE_SECONDS)

    # Clients of other nodes' instances

    async def relay_request(
        self, request: web.Request, address: Address, credential: Credential, *, is_upgrade: bool
    ) -> web.StreamResponse | None:
        gateway, responses = request.app[GATEWAY], list[web.StreamResponse]()
        hop = Hop(address, credential.key, credential.grant, request.remote or "?", request.secure, False)

        async def pass_on(node: Node) -> None:
            if not is_upgrade:
                with gateway.in_flight.request(credential.grant.name):
                    responses.append(await self._relay.request(node, hop, request))
                return
            async with AsyncExitStack() as stack:

                async def accept() -> BaseSocket:
                    limit = gateway.settings.limits.packet_bytes
                    socket = await WebSocket.accept(request, limit, is_mqtt=False)
                    stack.enter_context(gateway.tracking(socket))
                    responses.append(socket.response)
                    return socket

                await self._relay.socket(node, hop, request, accept, None)

        return responses[0] if await self._with_owner(address, pass_on) else None

    async def relay_mqtt(
        self,
        socket: BaseSocket,
        request: web.Request | None,
        address: Address,
        credential: Credential | None,
        so_far: bytes,
    ) -> bool:
        key, grant = (credential.key, credential.grant) if credential else (None, ANONYMOUS)
        hop = Hop(address, key, grant, socket.peer, request is not None and request.secure, request is None)

        async def accept() -> BaseSocket:
            return socket

        return await self._with_owner(
            address, lambda node: self._relay.socket(node, hop, request, accept, so_far)
        )

    async def _with_owner(self, address: Address, pass_on: Callable[[Node], Awaitable[None]]) -> bool:
        """False if the owner is this node."""
        deadline, problem = time.monotonic() + WAIT_FOR_OWNER_SECONDS, ""
        while time.monotonic() < deadline:
            try:
                node = self._leases.owner(address) or await self._place(address)
                if node == self._me:
                    return False
                await pass_on(node)
                return True
            except NotThere:
                problem = "The node that has the hub cannot be reached from this one"
            except Unreachable as error:
                if self._nats_problem:
                    raise
                problem = str(error)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
        if self._throttle.allows(problem):
            log.warning("owner_unreachable", hub=str(address), owner=self._leases.owner(address))
        raise Unavailable(problem)

    async def _place(self, address: Address) -> Node:
        """Once for a whole fleet that is waiting."""
        if address not in self._placing:
            self._placing[address] = asyncio.create_task(asyncio.to_thread(self._leases.place, address))
            self._placing[address].add_done_callback(lambda _: self._placing.pop(address))
        return await asyncio.shield(self._placing[address])
