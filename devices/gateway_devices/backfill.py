"""A past for the simulated fleet, so that its charts are not empty."""

import time
from collections.abc import Sequence

from gateway_devices.endpoint import Endpoint
from gateway_devices.rpc_link import open_rpc
from gateway_devices.simulation.moment import DAY, MINUTE, Moment
from gateway_devices.simulation.roster import Device

STEP_SECONDS = 5 * MINUTE
_STEPS_PER_CALL = 24  # few enough not to hold up the event loop, which may be the gateway's own


async def backfill(
    endpoint: Endpoint,
    token: str,
    devices: Sequence[Device],
    days: float,
    seed: int,
    step: int = STEP_SECONDS,
) -> None:
    """Newest first. The times lie on a fixed grid, so doing it again only fills what is missing."""
    now = int(time.time())
    times = range(now // step * step - step, now - int(days * DAY), -step)
    async with open_rpc(endpoint, token) as link:
        for first in range(0, len(times), _STEPS_PER_CALL):
            moments = [
                Moment(t, seed, time.localtime(t).tm_gmtoff) for t in times[first : first + _STEPS_PER_CALL]
            ]
            reports = [
                reading.as_report(device.sensor_id, at.time)
                for at in moments
                for device in devices
                for reading in device.measure(at)
            ]
            await link.call("reportReadings", reports)
