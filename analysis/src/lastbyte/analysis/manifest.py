"""What a manifest must hold, checked once as it is read."""

from collections.abc import Iterator
from types import NoneType
from typing import Any

from lastbyte.analysis.columns import POINT_COLUMNS

# A shape is a tuple of types, a list of one shape, or a dict of shapes. There, "*" stands for every key,
# and a key that ends in "?" may be missing.
_TEXT, _COUNT, _NUMBER, _FLAG, _NULL = (str,), (int,), (float, int), (bool,), (NoneType,)
_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_NAMES |= {list: "a list", dict: "an object"}
_POINT = {
    name: {"category": _TEXT, "float64": _NUMBER}.get(kind, _COUNT) for name, kind in POINT_COLUMNS.items()
} | {"loss_burst": _NUMBER + _NULL, "queue_bytes": _COUNT + _NULL}
_RULE = {"samples": _COUNT, "precision_pct": _NUMBER + _NULL}
_ARM = {
    "group": _TEXT,
    "client_signature": _TEXT + _NULL,
    "early_data": _FLAG,
    "tickets": _COUNT,
    "record_size": _TEXT,
}
_CPU_MODEL = {"steps_ns": {"*": [_NUMBER]}, "byte_ns": _NUMBER}
_MANIFEST = {
    "created": _TEXT,
    "seed": _COUNT,
    "engine": _TEXT,
    "real_time": _FLAG,
    "engine_details": {"kernel": _TEXT},
    "lastbyte_version": _TEXT,
    "machine": {"cpu": _TEXT, "cores": _COUNT, "kernel": _TEXT},
    "curve_backend": _TEXT,
    "libraries": {"*": _TEXT},
    "connection": {},
    "jitter_is_rtt_deviation?": _FLAG,
    "sessions": [{"wall_s": _NUMBER}],
    "sweep": {
        "name": _TEXT,
        "source": _TEXT + _NULL,
        "text": _TEXT + _NULL,
        **_RULE,
        "baseline": _TEXT,
        "timeout_s": _NUMBER,
        "arms": {"*": _ARM},
        "points": [
            {**_POINT, "arms": [_TEXT], "rules?": {"*": [_RULE | {"after": _COUNT, "precision_lost": _FLAG}]}}
        ],
    },
    "chains": {"*": {"signature": _TEXT, "chain_bytes": _COUNT, "fingerprint": _TEXT + _NULL}},
    "calibration": {"*": {"client": _CPU_MODEL, "server": _CPU_MODEL}},
    "lanes": [{"link": {}, "commands": (dict, list)}],
}


def first_fault(manifest: dict[str, Any]) -> str | None:
    return next(_misshapen(manifest, _MANIFEST, ""), None) or next(_unlisted(manifest), None)


def _misshapen(value: Any, shape: Any, where: str) -> Iterator[str]:
    types = shape if isinstance(shape, tuple) else (type(shape),)
    if type(value) not in types:
        yield f"{where} is not {_NAMES[types[0]]}"
    elif isinstance(shape, list):
        for number, item in enumerate(value):
            yield from _misshapen(item, shape[0], f"{where}[{number}]")
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            for name in value if key == "*" else [key.removesuffix("?")]:
                place = f"{where}.{name}".removeprefix(".")
                if name in value:
                    yield from _misshapen(value[name], inner, place)
                elif not key.endswith("?"):
                    yield f"{place} is missing"


def _unlisted(manifest: dict[str, Any]) -> Iterator[str]:
    sweep = manifest["sweep"]
    named = [arm for point in sweep["points"] for arm in point["arms"]]
    if not named:
        yield "sweep.points lists no cell"
    for arm in dict.fromkeys([sweep["baseline"], *named, *sweep["arms"]]):
        for where, table in (("sweep.arms", sweep["arms"]), ("chains", manifest["chains"])):
            if arm not in table:
                yield f"{where}.{arm} is missing"
    for number, point in enumerate(sweep["points"]):
        for arm in point["arms"] if "rules" in point else ():
            if not point["rules"].get(arm):
                yield f"sweep.points[{number}].rules.{arm} is missing"
