"""Which gateway and hub a command means, and running the command against it."""

from __future__ import annotations

import asyncio
import io
import os
import sys
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, TypeVar

import typer

from gateway.cli.options import DEFAULT_URL
from gateway.cli.output import printable
from gateway.errors import BadRequest, GatewayError

if TYPE_CHECKING:
    from gateway.cli.clients import HubClient

T = TypeVar("T")

# Unlike those in `devices`, these leave the variables to `Target`, where --data outranks them.
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="A gateway's address, or GATEWAY_URL. Default: use --data."),
]
Token = Annotated[str | None, typer.Option("--token", metavar="TOKEN", help="For --url, or GATEWAY_TOKEN.")]
Hub = Annotated[
    str | None, typer.Option("--hub", metavar="HUB", help="Default: the token's hub, or else `default`.")
]
Sensor = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="Only this sensor, or those that match, as in 'house/#'."),
]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Only this metric.")]


class Target(NamedTuple):
    url: str | None  # None: the data folder
    token: str
    hub: str | None
    data: Path | None
    config: Path | None

    @classmethod
    def chosen(
        cls, url: str | None, token: str | None, hub: str | None, data: Path | None, config: Path | None
    ) -> Self:
        if not (data or config):
            url, token = url or os.environ.get("GATEWAY_URL"), token or os.environ.get("GATEWAY_TOKEN")
        elif url or token:
            raise BadRequest("give either --url and --token, or --data and --config")
        if not (url or token):
            return cls(None, "", hub, data, config)
        token = (token or "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise BadRequest("give --token or GATEWAY_TOKEN the one line that `gateway token create` prints")
        return cls(url or DEFAULT_URL, token, hub, None, None)

    def run(self, command: Callable[[HubClient], Awaitable[None]], *, create: bool = False) -> None:
        """Only a command that writes may `create` a hub."""
        # aiohttp is slow to import, and other commands do without it.
        from gateway.cli.clients import connect

        async def run_connected() -> None:
            async with connect(self, create=create) as client:
                await command(client)

        run_to_end(run_connected())


def run_to_end(command: Coroutine[Any, Any, T]) -> T | None:
    """Whatever goes wrong, with the command or with its output, becomes one printable line."""
    result = None
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every character
    try:
        result = asyncio.run(command)
        sys.stdout.flush()
    except GatewayError as error:
        raise type(error)(printable(str(error))) from None
    except UnicodeEncodeError:  # Python keeps such bytes of a command line, but they cannot be sent
        raise BadRequest("an argument holds bytes that are not text in this locale") from None
    except BrokenPipeError:  # as from `| head`
        _discard_output()
    except OSError as error:
        _discard_output()
        raise GatewayError(f"{error.filename or 'the output'}: {error.strerror}") from None
    return result


def _discard_output() -> None:
    """Or Python would fail again as it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
