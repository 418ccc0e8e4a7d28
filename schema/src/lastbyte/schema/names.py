"""Matching of keys and keywords, whatever their letter case."""

import difflib
import re
from collections.abc import Collection

from lastbyte.schema.errors import InputError

MAX_NAME_LENGTH = 100
ALL = "all"  # a sweep's populations together


def folded(name: str) -> str:
    return "".join(character for character in name.casefold() if character not in "-_ ")


def match_name(given: object, choices: Collection[str], kind: str) -> str:
    if isinstance(given, str) and given in choices:
        return given
    by_fold = {folded(choice): choice for choice in choices}
    fold = folded(str(given))
    if fold in by_fold:
        return by_fold[fold]
    if near := difflib.get_close_matches(fold, by_fold, n=1, cutoff=0.7):
        raise InputError(f"unknown {kind} {given!r}: did you mean {by_fold[near[0]]!r}?")
    raise InputError(f"unknown {kind} {given!r}: use one of {', '.join(choices)}")


def match_keys(table: object, keys: Collection[str]) -> dict[str, object]:
    if not isinstance(table, dict):
        raise InputError(f"expected a table of keys, such as {', '.join(list(keys)[:3])}, not {table!r}")
    matched: dict[str, object] = {}
    for given, value in table.items():
        if (key := match_name(given, keys, "key")) in matched:
            raise InputError(f"{key} is given twice: keep one")
        matched[key] = value
    return matched


def label(name: object) -> str:
    """A name of the user's own choosing."""
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InputError(f"write a name of 1 to {MAX_NAME_LENGTH} characters, in quotes")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise InputError(f"{name!r} holds a control character: remove it")
    return name
