"""`gateway sensors`, `gateway tail` and `gateway query`"""

from __future__ import annotations

import sys
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.options import Config, Data, Json
from gateway.cli.output import Table, local_time, print_json
from gateway.cli.target import Hub, Metric, Sensor, Target, Token, Url
from gateway.errors import Unavailable

if TYPE_CHECKING:
    from gateway.cli.clients import HubClient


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


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SQLite SELECT.")],
    json: Json = False,
    hub: Hub = None,
    url: Url = None,
    token: Token = None,
    data: Data = None,
    config: Config = None,
) -> None:
    """Run SQL over the readings.

    \b
    The views, with times in Unix milliseconds:
      readings(sensor_id, metric, value, unit, ts)
      rollups(sensor_id, metric, width, ts, min, max, mean, count)
    """

    async def show(client: HubClient) -> None:
        rows = await client.call("query", sql)
        if json:
            print_json(rows)
        elif not rows:
            print("No rows.", file=sys.stderr)
        else:
            Table(*rows[0]).print([list(row.values()) for row in rows])

    Target.chosen(url, token, hub, data, config).run(show)
