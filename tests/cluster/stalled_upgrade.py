"""A node that is given this with `--agents` upgrades two pages of a hub's history, and then no more."""

import asyncio
from itertools import count

from gateway import Agent
from gateway.hub.history.upkeep.upgrade import Upgrade

_upgrade_page, _pages = Upgrade._upgrade_page, count()


async def _upgrade_or_stall(self, waiting):
    if next(_pages) == 2:
        self._log.info("upgrade_stalled")
        await asyncio.Future()
    return await _upgrade_page(self, waiting)


Upgrade._upgrade_page = _upgrade_or_stall


class Unused(Agent):
    """The file must define one."""
