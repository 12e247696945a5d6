"""`serve --demo`: the simulated fleet, as ordinary clients of a hub of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gateway.access import HUB_AGENT, Address, Grant, Role
from gateway.server.core import Gateway
from gateway.server.listeners import Addresses

DEMO_HUB = Address(HUB_AGENT, "demo")


@asynccontextmanager
async def running_demo(gateway: Gateway, addresses: Addresses) -> AsyncIterator[str]:
    """Gives the query of a link that can watch the demo hub, and no other, while the process lives."""
    from gateway_devices.fleet import run_fleet

    await gateway.registry.get(DEMO_HUB)
    device = gateway.tokens.create_temporary(Grant("demo fleet", Role.DEVICE, DEMO_HUB))
    viewer = gateway.tokens.create_temporary(Grant("demo", Role.VIEWER, DEMO_HUB))
    url = f"ws://{addresses.http}/agents/{DEMO_HUB.agent}/{DEMO_HUB.instance}"
    fleet = asyncio.create_task(run_fleet(url, device, history_days=7))
    try:
        yield f"token={viewer}&hub={DEMO_HUB.instance}"
    finally:
        fleet.cancel()
        await asyncio.wait([fleet], timeout=1)
