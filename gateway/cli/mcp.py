"""`gateway mcp`"""

import asyncio
import signal
from typing import Annotated

import typer

from gateway.cli.options import Config, Data
from gateway.cli.target import Hub, Target, Token, Url
from gateway.errors import BadRequest


def mcp(
    allow_writes: Annotated[
        bool,
        typer.Option("--allow-writes", help="With a data folder: also publish and manage alerts."),
    ] = False,
    hub: Hub = None,
    url: Url = None,
    token: Token = None,
    data: Data = None,
    config: Config = None,
) -> None:
    """Serve a hub's tools to an assistant, over standard input and output.

    A token's role decides which tools there are. With a data folder, they only read by default.
    """
    target = Target.chosen(url, token, hub, data, config)
    if allow_writes and target.url:
        raise BadRequest("--allow-writes goes with a data folder: with a token, its role decides")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the next line of input

    from gateway.cli.mcp_relay import Relay  # slow to import

    asyncio.run(Relay(target, allow_writes=allow_writes).serve())
