"""`gateway tail`"""

from __future__ import annotations

import sys
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import Config, Data
from gateway.cli.output import Table, local_time, print_json
from gateway.cli.target import Hub, Metric, Sensor, Target, Token, Url
from gateway.errors import Unavailable

if TYPE_CHECKING:
    from gateway.cli.hub_client import HubClient


def tail(
    sensor: Sensor = None,
    metric: Metric = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    hub: Hub = None,
    url: Url = None,
    token: Token = None,
    data: Data = None,
    config: Config = None,
) -> None:
    """Show each reading as it is stored."""

    async def follow(client: HubClient) -> None:
        if not client.is_serving:
            raise Unavailable("no gateway is serving this data folder: start `gateway serve`, or give --url")
        table = Table("Time", "Sensor", "Metric", "Value", "Unit")
        async with aclosing(client.stream("watchReadings", sensor or None, metric or None)) as chunks:
            async for readings in chunks:
                if not readings:
                    print(f"Watching the hub {client.hub}. Ctrl-C stops.", file=sys.stderr)
                elif json:
                    for reading in readings:
                        print_json(reading)
                else:
                    table.print(
                        [
                            (local_time(r["ts"]), r["sensorId"], r["metric"], r["value"], r.get("unit"))
                            for r in readings
                        ]
                    )
                sys.stdout.flush()

    with suppress(KeyboardInterrupt):
        Target.chosen(url, token, hub, data, config).run(follow)
