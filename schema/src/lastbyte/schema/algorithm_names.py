"""Algorithms' names as people type them."""

import difflib
import re
from collections.abc import Iterable, Mapping

from lastbyte.schema.algorithms import GROUPS, SIGNATURES, Group, Signature
from lastbyte.schema.errors import InputError


def _fold(name: str) -> str:
    return re.sub(r"[\s_\-\u2010-\u2015]", "", name).casefold()


def _spellings(algorithms: Iterable[Group | Signature]) -> dict[str, str]:
    return {_fold(spelling): each.name for each in algorithms for spelling in (each.name, *each.aliases)}


_GROUP_SPELLINGS = _spellings(GROUPS.values())
_SIGNATURE_SPELLINGS = _spellings(SIGNATURES.values())

# Patterns of folded draft names, most specific first. The standards do not interoperate with the drafts.
_GROUP_DRAFTS = {
    r"x25519kyber.*": "X25519MLKEM768",
    r"(sec)?p256(r1)?kyber.*": "SecP256r1MLKEM768",
    r"(sec)?p384(r1)?kyber.*": "SecP384r1MLKEM1024",
    r"(crystals)?kyber(512|768|1024).*": r"ML-KEM-\2",
    r".*kyber.*": "ML-KEM-768",
}
_SIGNATURE_DRAFTS = {
    r".*dilithium3.*": "ML-DSA-65",
    r".*dilithium5.*": "ML-DSA-87",
    r".*dilithium.*": "ML-DSA-44",
    r"sphincs.*shake.*(128|192|256)([sf]).*": r"SLH-DSA-SHAKE-\1\2",
    r"sphincs.*(128|192|256)([sf]).*": r"SLH-DSA-SHA2-\1\2",
    r"sphincs.*": "SLH-DSA-SHA2-128s",
}


def _canonical(name: object, what: str, spellings: Mapping[str, str], drafts: Mapping[str, str]) -> str:
    choices = list(dict.fromkeys(spellings.values()))
    if not isinstance(name, str):
        raise InputError(f'{name!r} is not the name of a {what}: write one such as "{choices[0]}"')
    folded = _fold(name)
    if folded in spellings:
        return spellings[folded]
    for pattern, successor in drafts.items():
        if match := re.fullmatch(pattern, folded[:100]):
            raise InputError(f'{name!r} is a draft\'s name: write its successor, "{match.expand(successor)}"')
    if re.search("falcon|fndsa", folded):
        raise InputError(
            f'{name!r} is not supported: of Falcon and FN-DSA, there is only the signature "Falcon-512"'
        )
    if folded in _GROUP_SPELLINGS or folded in _SIGNATURE_SPELLINGS:
        other = "key exchange group" if folded in _GROUP_SPELLINGS else "signature algorithm"
        raise InputError(f"{name!r} is a {other}, not a {what}: choose from {', '.join(choices)}")
    near = [spelling for spelling in spellings if len(folded) > 2 and spelling.startswith(folded)]
    if near := near or difflib.get_close_matches(folded, spellings, n=1, cutoff=0.7):
        guesses = " or ".join(dict.fromkeys(f'"{spellings[spelling]}"' for spelling in near))
        raise InputError(f"unknown {what} {name!r}: did you mean {guesses}? `lastbyte algorithms` lists them")
    raise InputError(f"unknown {what} {name!r}: choose from {', '.join(choices)}")


def canonical_group(name: object) -> str:
    """The key in GROUPS for a name in any letter case, with or without hyphens."""
    return _canonical(name, "key exchange group", _GROUP_SPELLINGS, _GROUP_DRAFTS)


def canonical_signature(name: object) -> str:
    """The key in SIGNATURES for a name in any letter case, with or without hyphens."""
    return _canonical(name, "signature algorithm", _SIGNATURE_SPELLINGS, _SIGNATURE_DRAFTS)
