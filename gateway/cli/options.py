"""Options that several commands share, and the refusal of one that is given twice."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

DEFAULT_URL = "http://127.0.0.1:8080"

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The data folder. Default: one under your home folder.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="NATS_URL", help="A cluster's NATS servers, separated by commas.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class _Command(TyperCommand):
    """The parser alone would keep the last value of a repeated option, and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _has_one_value(option):
                names = "/".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} takes one value, and was given {times} times.")
        return super().parse_args(ctx, args)


def _has_one_value(option: TyperOption) -> bool:
    is_plain_flag = option.is_flag and not option.secondary_opts  # which cannot contradict itself
    return not (option.multiple or option.count or is_plain_flag)


def refuse_repeated_options(app: typer.Typer) -> None:
    """For all the commands that `app` and its groups have so far."""
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeated_options(group.typer_instance)
