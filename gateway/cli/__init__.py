"""The `gateway` command. Each subcommand has a file."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from gateway.cli import (
    backup,
    export,
    import_,
    mcp,
    query,
    report_host,
    restore,
    sensors,
    serve,
    simulate,
    status,
    tail,
    token,
)
from gateway.cli.repeats import refuse_repeated_options
from gateway.errors import GatewayError

app = typer.Typer(
    help="SensorHub Gateway: an MQTT broker, a sensor database and a dashboard in one process.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show tokens
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(status.status)
app.command()(sensors.sensors)
app.command()(tail.tail)
app.command()(query.query)
app.command()(export.export)
app.command("import")(import_.import_)
app.command()(backup.backup)
app.command()(restore.restore)
app.command()(mcp.mcp)
app.command()(simulate.simulate)
app.command()(report_host.report_host)
app.add_typer(token.app, name="token")
refuse_repeated_options(app)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("sensorhub-gateway"))
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="gateway")
    except GatewayError as error:
        sys.exit(f"gateway: {error}")
