"""`gateway simulate`"""

import asyncio
import signal
from contextlib import suppress
from typing import Annotated

import typer

from gateway.cli.options import DEFAULT_URL, Hub, Interval, Token, Url, checked_interval, checked_token
from gateway.errors import GatewayError
from gateway_devices.errors import DeviceError


def simulate(
    url: Url = DEFAULT_URL,
    token: Token = None,
    hub: Hub = None,
    interval: Interval = 2,
    seed: Annotated[int, typer.Option(metavar="NUMBER", help="Another seed gives other weather.")] = 0,
    history: Annotated[
        float, typer.Option(metavar="DAYS", min=0, max=3650, help="Also make up this many days of history.")
    ] = 0,
) -> None:
    """Run a fleet of simulated sensors against a gateway."""
    token, interval = checked_token(token, "#"), checked_interval(interval)
    try:
        with suppress(KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(_simulate(url, token, hub, interval, seed, history))
    except DeviceError as error:
        raise GatewayError(str(error)) from None


async def _simulate(
    url: str, token: str, hub: str | None, interval: float, seed: int, history: float
) -> None:
    task = asyncio.current_task()
    assert task
    with suppress(NotImplementedError):  # Windows has only Ctrl-C, which cancels this task by itself
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)

    # amqtt is slow to import, and other commands do without it.
    from gateway_devices.fleet import check_fleet, run_fleet
    from gateway_devices.simulation.roster import FLEET

    endpoint = await check_fleet(url, token, hub=hub)
    print(
        f"Simulating {len(FLEET)} devices on the hub {endpoint.hub} at {endpoint}. Ctrl-C stops.", flush=True
    )
    await run_fleet(url, token, hub=hub, interval=interval, seed=seed, history_days=history)
