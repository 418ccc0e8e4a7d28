"""Matching of keys and keywords, whatever their letter case."""

import difflib
from collections.abc import Collection

from lastbyte.schema.errors import InputError


def _folded(name: str) -> str:
    return "".join(character for character in name.casefold() if character not in "-_ ")


def match_name(given: object, choices: Collection[str], kind: str) -> str:
    if isinstance(given, str) and given in choices:
        return given
    by_folded = {_folded(choice): choice for choice in choices}
    folded = _folded(str(given))
    if folded in by_folded:
        return by_folded[folded]
    if near := difflib.get_close_matches(folded, by_folded, n=1, cutoff=0.7):
        raise InputError(f"unknown {kind} {given!r}: did you mean {by_folded[near[0]]!r}?")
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
