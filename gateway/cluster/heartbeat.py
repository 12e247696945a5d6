"""Renewing this node's lease and following the cluster, on threads, so that a busy loop cannot lose it."""

import asyncio
import threading
import time
from contextlib import suppress

import structlog

from gateway.cluster.disk import Disk
from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.leases import REFRESH_SUBJECT, RENEW_SECONDS, Leases, Node
from gateway.cluster.recovery.members import MemberList
from gateway.cluster.replication.commit_log import sweep
from gateway.cluster.tokens import SharedTokens
from gateway.logs import Throttle
from gateway.storage import StorageError

SWEEP_SECONDS = 600
_WATCH_SECONDS = 0.1

log = structlog.get_logger()


class Heartbeat:
    def __init__(
        self, me: Node, nats: JetStream, leases: Leases, members: MemberList, tokens: SharedTokens, disk: Disk
    ) -> None:
        self.me = me
        self.disk = disk
        self.nats_problem: str | None = None
        self.disk_problem: str | None = None  # as its lease tells the others, so that health agrees with them
        self._nats = nats
        self._leases = leases
        self._members = members
        self._tokens = tokens
        self._leaving = threading.Event()
        self._renewing = threading.Lock()
        self._throttle = Throttle()

    def start(self, *, has_copies: bool) -> None:
        # A running node notices a loss at its next renewal, but only if nobody has renewed before it.
        self._members.raise_alarm_if_all_restarted(self._any_node_answers, has_copies=has_copies)
        # Before the renewal lists this node, so that one that starts at the same time gets an answer.
        self._nats.answer(f"{REFRESH_SUBJECT}.{self.me.id}", self._renew_and_catch_up)
        self._renew()
        threading.Thread(target=self._keep_lease, name="lease", daemon=True).start()
        threading.Thread(target=self._watch_disk, name="disk", daemon=True).start()
        threading.Thread(target=self._keep_sweeping, name="sweeper", daemon=True).start()
        self._leases.notify_nodes()  # those that are alive renew, and so can be told from the dead
        with suppress(Unreachable):
            self._renew()

    async def leave(self) -> None:
        def give_up_lease() -> None:
            with suppress(Unreachable):
                with self._renewing:
                    self._leases.leave(self.me)
                    self._members.leave()
                self._leases.notify_nodes()

        self._leaving.set()
        if not self.nats_problem:
            await asyncio.to_thread(give_up_lease)

    def _any_node_answers(self) -> bool:
        self._leases.refresh()
        return self._leases.notify_nodes()

    def _keep_lease(self) -> None:
        while True:
            try:
                self._wait_for_next_renewal()
                if self._leaving.is_set():
                    return
                self._renew()
                self._note_problem(None)
                self._catch_up()
            except Unreachable as error:
                self._note_problem(str(error))
            except Exception as error:
                if self._throttle.allows(type(error)):
                    log.exception("node_failed")

    def _wait_for_next_renewal(self) -> None:
        """Meanwhile it times the others' leases, so that a takeover starts as soon as one has run out."""
        due = time.monotonic() + RENEW_SECONDS
        while not self._leaving.wait(_WATCH_SECONDS) and time.monotonic() < due:
            with suppress(Unreachable):
                if not self.nats_problem and self._leases.has_one_expired():
                    return

    def _renew(self) -> None:
        with self._renewing:
            if self._leaving.is_set():
                return
            server_id, disk_problem = self._nats.server_id, self.disk.problem
            self._leases.renew(self.me, is_unfit=bool(disk_problem))
            self.disk_problem = disk_problem
            if self._leases.has_lost_data:
                self._members.raise_alarm()
                self._leases.has_lost_data = False
                log.error("nats_lost_data")
            elif self._nats.was_down:  # the leases can be whole though commits are lost
                self._members.raise_alarm_if_all_restarted()
            self._nats.was_down = False
            self._members.update(self._leases.has_gone, server_id)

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
            self.disk.note_error(error.__cause__)
            if self._throttle.allows("tokens_not_copied"):
                log.error("tokens_not_copied", error=str(error))
        self._leases.refresh()
        if self.disk.problem:
            self._leases.hand_over(self.me, RENEW_SECONDS)
        if self._is_leader:
            self._leases.place_orphans(RENEW_SECONDS)

    def _watch_disk(self) -> None:
        """On a thread of its own, which a disk that hangs can hold."""
        while not self._leaving.wait(RENEW_SECONDS):
            self.disk.check()

    def _keep_sweeping(self) -> None:
        while not self._leaving.wait(SWEEP_SECONDS):
            if self._is_leader:
                with suppress(Unreachable):
                    sweep(self._nats)

    @property
    def _is_leader(self) -> bool:
        """It places orphans and sweeps. Any node safely could: this only spares the others the work."""
        return (self._leases.fit_nodes or self._leases.nodes)[:1] == [self.me]

    def _note_problem(self, problem: str | None) -> None:
        if problem and not self.nats_problem:
            log.error("nats_failing", reason=problem)
        elif self.nats_problem and not problem:
            log.info("nats_recovered")
        self.nats_problem = problem
