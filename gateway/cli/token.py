"""`gateway token`: works on the data folder, so it needs no running server, and a running one follows."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from gateway.access import Grant, Role, Tokens
from gateway.cli.options import Config, Data, Json
from gateway.settings import load_settings
from gateway.storage import DataFolder

app = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What it may do.")],
    hub: Annotated[str | None, typer.Option(help="Confine it to one hub. For a device: default.")] = None,
    topics: Annotated[
        list[str] | None,
        typer.Option(metavar="FILTER", help="A device's topics. Repeat for more; '#' is all."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Revoke the token of this name, and keep its MQTT sessions.")
    ] = False,
    data: Data = None,
    config: Config = None,
) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    grant = Grant.checked(name, role, hub, topics or ())
    with _open_tokens(data, config) as tokens:
        print(tokens.create(grant, replace=replace))


@app.command("list")
def list_tokens(data: Data = None, config: Config = None, json: Json = False) -> None:
    """Show each token's name and rights."""
    with _open_tokens(data, config) as tokens:
        stored = tokens.describe_all()
    if json:
        print(msgspec.json.encode(stored).decode())
        return

    from rich.console import Console
    from rich.table import Table

    table = Table("Name", "Role", "Hub", "Topics", "Created", "Last used", box=None)
    for token in stored:
        times = (_minute(ms) for ms in (token.created_at, token.last_used))
        table.add_row(token.name, token.role, token.hub or "(all)", " ".join(token.topics), *times)
    Console(markup=False, emoji=False).print(table)


@app.command()
def revoke(name: str, data: Data = None, config: Config = None) -> None:
    """End a token, and the connections that use it."""
    with _open_tokens(data, config) as tokens:
        tokens.revoke(name)


def _minute(ms: int | None) -> str:
    return datetime.fromtimestamp(ms / 1000).strftime("%Y-%m-%d %H:%M") if ms else "never"


def _open_tokens(data: Path | None, config: Path | None) -> closing[Tokens]:
    return closing(Tokens(DataFolder(load_settings(config, data=data).data)))
