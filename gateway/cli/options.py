"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.errors import BadRequest

DEFAULT_URL = "http://127.0.0.1:8080"

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The data folder. Default: one under your home folder.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="NATS_URL", help="A cluster's NATS servers, separated by commas.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# For the commands that are clients of a running gateway.
Url = Annotated[
    str, typer.Option("--url", metavar="URL", envvar="GATEWAY_URL", help="The gateway's address.")
]
Token = Annotated[
    str | None,
    typer.Option("--token", metavar="TOKEN", envvar="GATEWAY_TOKEN", help="From `gateway token create`."),
]
Hub = Annotated[str | None, typer.Option("--hub", metavar="HUB", help="The hub to report to.")]
Interval = Annotated[float, typer.Option(metavar="SECONDS", help="The time between readings.")]


def checked_token(token: str | None, topics: str) -> str:
    """`topics` is what a new device token would have to cover."""
    token = (token or "").strip()
    if not token:
        raise BadRequest(
            "give a token with --token or GATEWAY_TOKEN. "
            f"To make one: gateway token create NAME --role device --topics '{topics}'"
        )
    if not (token.isascii() and token.isprintable() and len(token) < 1000):
        raise BadRequest("that is not a token: copy the one line that `gateway token create` prints")
    return token


def checked_interval(seconds: float) -> float:
    if not 0.05 <= seconds <= 86_400:
        raise BadRequest("--interval is from 0.05 to 86400 seconds")
    return seconds
