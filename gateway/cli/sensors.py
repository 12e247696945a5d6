"""`gateway sensors`"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from gateway.cli.options import Config, Data, Json
from gateway.cli.output import Table, local_time, print_json
from gateway.cli.target import Hub, Target, Token, Url

if TYPE_CHECKING:
    from gateway.cli.hub_client import HubClient


def sensors(
    json: Json = False,
    hub: Hub = None,
    url: Url = None,
    token: Token = None,
    data: Data = None,
    config: Config = None,
) -> None:
    """List the sensors, with the latest value of each metric."""

    async def show(client: HubClient) -> None:
        found = await client.call("listSensors")
        if json:
            print_json(found)
        elif not found:
            print(f"The hub {client.hub} has no sensors yet.", file=sys.stderr)
        else:
            Table("Sensor", "Presence", "Metric", "Value", "Unit", "Time", "Label").print(
                [row for sensor in found for row in _rows(sensor)]
            )

    Target.chosen(url, token, hub, data, config).run(show)


def _rows(sensor: dict[str, Any]) -> list[tuple[object, ...]]:
    """One for each metric, or a blank one if retention has taken them all."""
    readings: list[tuple[object, ...]] = [
        (metric, latest["value"], latest["unit"], local_time(latest["ts"]))
        for metric, latest in sorted(sensor["metrics"].items())
    ]
    return [
        (sensor["sensorId"], sensor["presence"], *reading, sensor.get("label"))
        for reading in readings or [(None,) * 4]
    ]
