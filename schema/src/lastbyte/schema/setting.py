"""How a setting is declared. Its key, flag, column, words and line in the manual all follow from that."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import Any

from lastbyte.schema.errors import located
from lastbyte.schema.kinds import Kind

_AS_DEFAULT: Any = object()


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    column: str  # also its attribute; it carries the unit
    key: str  # in a sweep file, and as a flag
    kind: Kind
    help: str
    default: Any  # MISSING: it has none
    unset: str | None = None  # what leaving it out means, where the default's own words do not say
    follows: str | None = None  # the column whose value is the default
    formerly: Any = _AS_DEFAULT  # what was true of results from before it existed
    on_arm: bool = False  # a condition that an arm may set for itself
    only: str | None = None  # the one transport that honours it; on any other it has its default
    usual: Any = None  # its value on that transport when it is left out, where the default is None

    # How a report speaks of a condition.
    title: str = ""
    phrase: str = "{}"  # makes a value understood without the title
    nothing: str | None = None  # the phrase for zero, false or no value
    quiet: bool = False  # whether the default goes without saying
    qualifies: tuple[str, ...] = ()  # the columns whose zeros make this one meaningless

    @property
    def required(self) -> bool:
        return self.default is MISSING and self.follows is None

    @property
    def value_in_old_results(self) -> Any:
        return self.default if self.formerly is _AS_DEFAULT else self.formerly

    @property
    def default_in_words(self) -> str:
        return self.unset or self.spell(self.default if self.usual is None else self.usual)

    @property
    def noun(self) -> str:
        """The title as it reads inside a sentence."""
        title = self.title.partition(" (")[0]
        return title if title.isupper() else title[0].lower() + title[1:]

    def parse(self, typed: object) -> Any:
        with located(self.key):
            return self.kind.parse(typed)

    def spell(self, value: Any) -> str:
        return "none" if value is None else self.kind.spell(value)

    def goes_without_saying(self, value: Any) -> bool:
        return self.quiet and bool(value == self.default or (self.usual is not None and value == self.usual))

    def in_words(self, value: Any) -> str:
        value = self.usual if value is None else value
        return self.nothing if self.nothing and not value else self.phrase.format(self.spell(value))

    def to_column(self, value: Any) -> Any:
        return self.kind.to_column(value) if self.kind.to_column and value is not None else value


def setting(kind: Kind, help: str, *, default: Any = MISSING, **details: Any) -> Any:
    """Declares a field of a dataclass as a setting. `details` are those of `Setting`."""
    return field(default=default, metadata={"setting": {"kind": kind, "help": help, **details}})


@cache
def settings_of(record: type) -> dict[str, Setting]:
    """By key, in the order of their declaration."""
    declared = (
        Setting(**{"column": each.name, "key": each.name, "default": each.default} | each.metadata["setting"])
        for each in fields(record)
        if "setting" in each.metadata
    )
    return {each.key: each for each in declared}


def parse_values(settings: Mapping[str, Setting], typed: Mapping[str, object]) -> dict[str, Any]:
    """From values as typed, by key, to values by column. None stands for a key that was left out."""
    return {
        each.column: each.parse(typed[key]) for key, each in settings.items() if typed.get(key) is not None
    }
