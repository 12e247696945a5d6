"""`gateway serve`"""

from typing import Annotated

import typer

from gateway.cli.options import Cluster, Config, Data
from gateway.settings import load_settings


def serve(
    data: Data = None,
    config: Config = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1, this machine only.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="For the dashboard, HTTP and WebSocket. Default: 8080.")
    ] = None,
    mqtt_port: Annotated[int | None, typer.Option(help="For MQTT over TCP. Default: 1883.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Run simulated sensors, on a hub of their own.")
    ] = False,
    allow_anonymous: Annotated[
        bool,
        typer.Option("--allow-anonymous", help="Admit MQTT clients with no password to the default hub."),
    ] = False,
    agents: Annotated[str | None, typer.Option(metavar="MODULE", help="Also serve the agents in it.")] = None,
    cluster: Cluster = None,
) -> None:
    """Run the gateway."""
    settings = load_settings(
        config,
        data=data,
        host=host,
        port=port,
        mqtt_port=mqtt_port,
        demo=demo or None,
        allow_anonymous=allow_anonymous or None,
        agents=agents,
        cluster=cluster,
    )
    from gateway.server.process import run  # aiohttp is slow to import, and other commands do without it

    if settings.cluster:
        from gateway.cluster.node import open_node

        run(settings, open_node)
    else:
        run(settings)
