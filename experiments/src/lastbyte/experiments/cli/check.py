"""`lastbyte check`."""

from typing import Annotated

import typer

from lastbyte.experiments.cli.options import EngineOption, OutOption, Typed, flags_for
from lastbyte.schema.errors import located
from lastbyte.schema.limits import Limit
from lastbyte.schema.sampling import SAMPLING

_MOST_ROUNDS = 10_000


@flags_for(
    "sampling", SAMPLING, "samples", "seed", shown_defaults={"samples": f"the sweep's, or {_MOST_ROUNDS}"}
)
def check(
    sampling: Typed,
    sweep: Annotated[str, typer.Argument(help="A sweep file, or a shipped sweep.")],
    limit: Annotated[
        list[str],
        typer.Option(
            help="The most that an arm may add to the baseline's time to last byte.", metavar="p95=5%"
        ),
    ],
    engine: EngineOption = "auto",
    out: OutOption = None,
) -> None:
    """A gate for CI. Exits with 0 if all arms are within the limits, 3 if one is over, and 4 if undecided."""
    from lastbyte.experiments.definition.file import load_sweep

    with located("--limit"):
        limits = tuple(dict.fromkeys(map(Limit.parse, limit)))
    loaded = load_sweep(sweep, defaults={"samples": _MOST_ROUNDS}, **sampling)

    from lastbyte.experiments.checking import check_limits, describe_rulings

    rulings = check_limits(loaded, limits, engine, out)
    print(describe_rulings(loaded, rulings))
    outcomes = {ruling.outcome for _, ruling in rulings}
    raise typer.Exit(3 if "over" in outcomes else 4 if "undecided" in outcomes else 0)
