"""Flags that several commands share."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from lastbyte.schema.conditions import BY_COLUMN
from lastbyte.schema.errors import InputError
from lastbyte.schema.kinds import SWITCH
from lastbyte.schema.setting import Setting

Command = Callable[..., None]
Typed = dict[str, Any]  # flags' values as they were typed, by key

LINK_PANEL = "Link and transfer"

EngineOption = Annotated[str, typer.Option(help="auto, netem, virtual or relay.", metavar="NAME")]
BaselineOption = Annotated[str | None, typer.Option(help="Compare with this arm instead.", metavar="ARM")]
OutOption = Annotated[
    Path | None, typer.Option(help="The result folder. The same one again resumes.", metavar="DIR")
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


def flags_for(
    parameter: str,
    settings: Mapping[str, Setting],
    *keys: str,
    several: bool = False,
    panel: str | None = None,
    shown_defaults: Mapping[str, str] = {},
) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these `keys`, or else for each setting.

    Its `parameter` gets the values that were typed, by key. With `several`, a repeated flag gives a list.
    """
    chosen = [settings[key] for key in keys or settings]

    def flag(setting: Setting) -> inspect.Parameter:
        is_switch = setting.kind is SWITCH and not several
        option = typer.Option(
            f"--{setting.key.replace('_', '-')}",
            help=setting.help + f" One of {setting.kind.range}." * (setting.key == "plan"),
            metavar=None if is_switch else setting.kind.metavar,
            show_default=shown_defaults.get(setting.key) or (not is_switch and _default_text(setting)),
            rich_help_panel=panel,
        )
        kind: Any = bool if is_switch else list[str] if several or setting.kind.takes_list else str
        return inspect.Parameter(
            setting.key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, option],
        )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {each.key: value for each in chosen if (value := arguments.pop(each.key)) is not None}
            lone = {
                key: value[0] for key, value in given.items() if isinstance(value, list) and len(value) == 1
            }
            command(**{parameter: given | lone}, **arguments)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        parameters = [*own, *map(flag, chosen)]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _default_text(setting: Setting) -> str | bool:
    if setting.follows:
        return f"as --{BY_COLUMN[setting.follows].key}"
    return (
        not setting.required
        and (setting.default is not None or bool(setting.unset))
        and setting.default_in_words
    )
