"""The data folders that may hold commits which NATS has lost, and the wait for them.

A folder is listed while its node runs, and removed when the node leaves or another sees it die. After a
power cut nobody saw who died, or what they had acknowledged. So the first node to suspect a loss marks
every listed folder as awaited, and no hub changes hands until each has compared its copies with the stream.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog
from msgspec.structs import replace

from gateway.cluster.jetstream.connection import Conflict, Unreachable
from gateway.cluster.jetstream.setup import CLUSTER
from gateway.cluster.jetstream.streams import JetStream

_SUBJECT = f"$KV.{CLUSTER}.roster"

log = structlog.get_logger()


class Member(msgspec.Struct, frozen=True):
    node: str
    server: str  # the NATS process that it is connected to
    alarm: str = ""  # while it is awaited, the id of the suspicion that it has yet to answer
    was_missed: bool = False  # the others went on without it


class MemberList:
    def __init__(self, nats: JetStream, folder_id: str, node_id: str, wait_seconds: float) -> None:
        self.me = Member(node_id, server="")  # as last stored
        self.answered = ""  # the alarm after which this folder's copies were last compared
        self._nats = nats
        self._folder_id = folder_id
        self._wait_seconds = wait_seconds  # a node that the power cut broke must not stop the rest for good
        self._awaited_since: dict[str, float] = {}

    def raise_alarm(self) -> None:
        self._change(lambda members: self._all_awaited(members, has_copies=True))

    def raise_alarm_if_all_restarted(
        self, any_node_answers: Callable[[], bool] = lambda: False, *, has_copies: bool = True
    ) -> None:
        """Unless a node is running, or this NATS server has run since one last did.

        The check is repeated if the list changes meanwhile, so a node that has just started is not awaited.
        """

        def checked(members: dict[str, Member]) -> dict[str, Member]:
            if any_node_answers() or any(m.server == self._nats.server_id for m in members.values()):
                return members
            return self._all_awaited(members, has_copies=has_copies)

        self._change(checked)

    def update(self, has_gone: Callable[[str], bool], server_id: str) -> None:
        """List this folder, and stop waiting for those that are dead or overdue."""

        def updated(members: dict[str, Member]) -> dict[str, Member]:
            me = replace(members.get(self._folder_id, self.me), node=self.me.node, server=server_id)
            if me.alarm == self.answered:
                me = Member(me.node, me.server)
            return {
                folder: replace(member, was_missed=True) if self._is_overdue(member) else member
                for folder, member in members.items()
                if member.alarm or not has_gone(member.node)
            } | {self._folder_id: me}

        before, after = self._change(updated)
        self.me = after[self._folder_id]
        for folder, member in before.items():
            if folder in after and after[folder].was_missed and not member.was_missed:
                log.error("node_never_returned", node=member.node)

    def leave(self) -> None:
        """A folder that has yet to answer an alarm stays listed."""
        done = {(self._folder_id, ""), (self._folder_id, self.answered)}
        self._change(lambda members: {f: m for f, m in members.items() if (f, m.alarm) not in done})

    def check_nobody_is_awaited(self) -> None:
        if self.me.server != self._nats.server_id:
            raise Unreachable("NATS has only just become reachable")
        check_nobody_is_awaited(self._nats, self._wait_seconds, but=self._folder_id)

    def _all_awaited(self, members: dict[str, Member], *, has_copies: bool) -> dict[str, Member]:
        """This folder too if it has copies, even if its own entry is among what NATS has lost."""
        alarm = secrets.token_hex(4)
        own = {self._folder_id: Member(self.me.node, server="")} if has_copies else {}
        return {folder: replace(member, alarm=alarm) for folder, member in (own | members).items()}

    def _is_overdue(self, member: Member) -> bool:
        now = time.monotonic()
        waited = now - self._awaited_since.setdefault(member.alarm, now) if member.alarm else 0
        return waited > self._wait_seconds

    def _change(
        self, change: Callable[[dict[str, Member]], dict[str, Member]]
    ) -> tuple[dict[str, Member], dict[str, Member]]:
        while True:
            before, revision = _read(self._nats)
            with suppress(Conflict):
                if (after := change(before)) != before:
                    self._nats.append(_SUBJECT, msgspec.json.encode(after), after=revision)
                return before, after


def check_nobody_is_awaited(nats: JetStream, wait_seconds: float, but: str = "") -> None:
    if any(m.alarm and not m.was_missed for folder, m in _read(nats)[0].items() if folder != but):
        raise Unreachable(
            "NATS may have lost commits in a power cut: waiting up to "
            f"{wait_seconds / 60:.3g} minutes for a node that may have them"
        )


def _read(nats: JetStream) -> tuple[dict[str, Member], int]:
    stored = nats.last(f"KV_{CLUSTER}", _SUBJECT)
    return (msgspec.json.decode(stored.data, type=dict[str, Member]), stored.sequence) if stored else ({}, 0)
