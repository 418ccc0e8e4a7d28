"""What `compare` and `explain` measure when they are given no sweep file."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lastbyte.experiments.definition.file import SHIPPED, parse_sweep, read_tables
from lastbyte.experiments.definition.model import Sweep
from lastbyte.schema.certificates import CERTIFICATES, LANDMARK, PLANS
from lastbyte.schema.conditions import NetworkPath
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.setting import settings_of

DEFAULT_LINK = {"rtt": "35 ms", "bandwidth": "10 Mbit/s"}
DEFAULT_TRANSFER = {"transfer": "50 KiB"}
POPULATION_SAMPLES = 18_000  # of all arms together: about what two cores make in ten seconds
ONE_LINK_ROUNDS = 1000

Typed = Mapping[str, Any]  # flags' values, by key


def _web() -> dict[str, Any]:
    return read_tables(SHIPPED["web"])


def default_arms(chain: Typed) -> dict[str, dict[str, object]]:
    """`chain` has settings for them all, such as `like`, and any plans to put beside classical and hybrid."""
    shared, arms = dict(chain), _web()["arms"]
    if "plan" in shared:
        typed = shared.pop("plan")
        plans = map(CERTIFICATES["plan"].parse, typed if isinstance(typed, list) else [typed])
        arms = {name: arm for name, arm in arms.items() if arm["plan"] == "today"}
        arms |= {plan: arms["hybrid"] | {"plan": plan} for plan in plans if plan != "today"}
    if "fresh_landmarks" in shared:
        if LANDMARK not in arms:
            raise InputError(f"--fresh-landmarks has no effect without --plan {LANDMARK}: add that")
        arms[LANDMARK]["fresh_landmarks"] = shared.pop("fresh_landmarks")
    return {name: arm | shared for name, arm in arms.items()}


def on_default_link(flags: Typed) -> dict[str, Any]:
    return {**({} if "link" in flags else DEFAULT_LINK), **flags}


def comparison(flags: Typed, population: str | None, chain: Typed, sampling: Typed) -> Sweep:
    """Of one link and size, of a link over a spread of sizes, or of a whole population."""
    arms = default_arms({"plan": list(PLANS), **chain} if "like" in chain else chain)
    tables: dict[str, object] = {"name": "compare", "arms": arms}
    if population is None and not flags.keys().isdisjoint(["link", *settings_of(NetworkPath)]):
        flags = on_default_link(flags)
        if "transfer" in flags:
            return parse_sweep(tables | {"grid": flags, **sampling})
        return parse_sweep(
            tables | {"population": _over_sizes(flags), "samples": ONE_LINK_ROUNDS, **sampling}
        )
    if "link" in flags:
        raise InputError("--link and --population both say where the users are: keep one")
    populations, folder = _populations(population or "web")
    tables |= {"population": populations, "samples": POPULATION_SAMPLES // len(arms), **sampling}
    return parse_sweep(tables, population_folder=folder, changes=flags)


def _over_sizes(flags: Typed) -> list[dict[str, Any]]:
    """A population for each link, with the transfer sizes of `web`."""
    sizes = _web()["population"][0]["transfer"]
    varying = {key: values for key, values in flags.items() if isinstance(values, list)}
    populations = {}
    for values in itertools.product(*varying.values()):
        chosen = dict(zip(varying, values, strict=True))
        name = ", ".join(f"{key} {value}" for key, value in chosen.items()) or "your link"
        populations[name] = {"name": name, "queue": "unlimited", **flags, **chosen, "transfer": sizes}
        populations[name]["note"] = "The transfer sizes are those of the population web."
    return list(populations.values())


def _populations(source: str) -> tuple[object, Path]:
    """From a shipped sweep, a sweep file or a CSV file; and the folder that their paths start from."""
    path = Path(source)
    if not path.is_file() and source.casefold() in SHIPPED:
        path = SHIPPED[source.casefold()]
    elif not path.exists():
        raise InputError(f"--population: {source} is not a file: name a CSV file, a sweep file, or web")
    if path.suffix.casefold() != ".toml":
        return {"file": path}, Path()
    with located(source):
        tables = {key.casefold(): value for key, value in read_tables(path).items()}
        if "population" not in tables:
            raise InputError("it has no [[population]] table")
    return tables["population"], path.parent
