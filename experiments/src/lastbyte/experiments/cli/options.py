"""Flags that several commands share."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.keys import GRID_KEYS

Command = Callable[..., None]

EngineOption = Annotated[str, typer.Option(help="auto, netem, virtual or relay.", metavar="NAME")]
SamplesOption = Annotated[int | None, typer.Option(help="Samples a cell.", metavar="N", show_default=False)]
BaselineOption = Annotated[str | None, typer.Option(help="Compare with this arm instead.", metavar="ARM")]
OutOption = Annotated[
    Path | None, typer.Option(help="The result folder. The same one again resumes.", metavar="DIR")
]
LikeOption = Annotated[
    Path | None, typer.Option(help="Mirror this certificate chain. No key is needed.", metavar="FILE")
]
SentAloneOption = Annotated[
    bool, typer.Option("--sent-alone", help="The server sends the leaf in --like without its issuer.")
]


class StrictCommand(TyperCommand):
    """Refuses a repeated flag that takes one value, of which the parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(given).items():
            if count > 1 and not flag.multiple:
                spellings = " or ".join([*flag.opts, *flag.secondary_opts])
                raise InputError(f"{spellings} is given {count} times, but takes one value: keep one")
        return super().parse_args(ctx, args)


def with_grid_flags(*, without: tuple[str, ...] = (), **defaults: str) -> Callable[[Command], Command]:
    """Give a command a flag for each grid key, and pass their values as its parameter `grid`."""
    names = [name for name in GRID_KEYS if name not in without]

    def flag(name: str) -> inspect.Parameter:
        option = typer.Option(
            help=GRID_KEYS[name].help,
            metavar="VALUE",
            show_default=defaults.get(name, False),
            rich_help_panel="Link and transfer",
        )
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[list[str] | None, option]
        )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_grid(**arguments: Any) -> None:
            given = {name: values for name in names if (values := arguments.pop(name))}
            command(grid={name: [value] for name, value in defaults.items()} | given, **arguments)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "grid"]
        parameters = [*own, *map(flag, names)]
        with_grid.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_grid.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_grid

    return decorate
