"""`gateway query`"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import Config, Data, Json
from gateway.cli.output import Table, print_json
from gateway.cli.target import Hub, Target, Token, Url

if TYPE_CHECKING:
    from gateway.cli.hub_client import HubClient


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
