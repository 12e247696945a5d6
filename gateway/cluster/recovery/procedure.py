"""Putting back what NATS has lost, at a node's start and whenever NATS may have lost power."""

import asyncio
import time
from contextlib import suppress

import structlog

from gateway.access import Address
from gateway.agents.runtime.registry import Registry
from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.leases import RENEW_SECONDS, Leases
from gateway.cluster.recovery.copies import Copies
from gateway.cluster.recovery.members import MemberList
from gateway.errors import Moved
from gateway.logs import Throttle
from gateway.storage import StorageError

_ERASING_SECONDS = 600

log = structlog.get_logger()


class Recovery:
    def __init__(self, leases: Leases, members: MemberList, copies: Copies, registry: Registry) -> None:
        self._leases = leases
        self._members = members
        self._copies = copies
        self._registry = registry
        self._throttle = Throttle()

    async def run(self) -> None:
        done, left, erasing_due = None, set[Address](), 0.0
        while True:
            me = self._members.me
            if (me.server, me.alarm or self._members.answered) != done:
                with suppress(OSError):
                    left = await asyncio.to_thread(self._copies.addresses)
                    done = me.server, me.alarm or self._members.answered
            left = {address for address in left if not await self._try_to_recover(address)}
            if done and not left:
                self._members.answered = done[1]
                if time.monotonic() >= erasing_due:  # only now, so that a diverged copy has been kept
                    erasing_due = time.monotonic() + _ERASING_SECONDS
                    await asyncio.to_thread(self._erase_outdated_copies)
            await asyncio.sleep(RENEW_SECONDS / 2 if not left else RENEW_SECONDS * 2)

    def _erase_outdated_copies(self) -> None:
        with suppress(StorageError, OSError):  # the next round tries again
            for address in self._copies.addresses() - self._copies.served.keys():
                self._copies.erase_if_outdated(address)

    async def _try_to_recover(self, address: Address) -> bool:
        try:
            await self._recover(address)
        except (StorageError, Moved) as error:
            if not isinstance(error, Unreachable | Moved) and self._throttle.allows(address):
                log.error("hub_not_restored", hub=str(address), error=str(error))
            return False
        return True

    async def _recover(self, address: Address) -> None:
        copies = self._copies
        if served := copies.served.get(address):
            if await asyncio.to_thread(copies.is_in_stream, address, served.version):
                await asyncio.to_thread(self._leases.announce, address)
                return
            self._registry.give_up(lambda each: each == address and copies.served.get(each) is served)
            if ending := [i.ending for i in self._registry.instances if i.address == address and i.ending]:
                await asyncio.wait(ending)

        def reconcile() -> None:
            with copies.locks[address]:
                if copies.served.get(address) in (served, None):  # else its new start has seen to it
                    copies.reconcile(address)

        await asyncio.to_thread(reconcile)
