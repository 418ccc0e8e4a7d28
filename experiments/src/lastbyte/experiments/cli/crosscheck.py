"""`lastbyte crosscheck`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lastbyte.experiments.cli.options import Typed, flags_for
from lastbyte.schema.errors import RunError
from lastbyte.schema.sampling import SAMPLING

if TYPE_CHECKING:
    from lastbyte.experiments.crosscheck import Agreement


@flags_for("sampling", SAMPLING, "samples", "seed")
def crosscheck(
    sampling: Typed,
    sweep: Annotated[str, typer.Argument(help="A sweep file, or a shipped sweep.")] = "crosscheck",
) -> None:
    """Check that the three engines agree on this machine. Prints median TTLBs in ms, as Markdown."""
    from lastbyte.experiments.crosscheck import TOLERANCE_MS, compare_engines
    from lastbyte.experiments.definition.file import load_sweep

    loaded = load_sweep(sweep, **sampling)
    rows = compare_engines(loaded, lambda line: print(line, file=sys.stderr), seed=loaded.seed)
    several_arms = len({row.arm for row in rows}) > 1
    print("| Cell | virtual | relay | netem, in a guest |\n|---|---|---|---|")
    for row in rows:
        cell = f"{row.arm}, {row.conditions}" if several_arms else str(row.conditions)
        print("|", " | ".join([cell, *(_median(row, engine) for engine in row.medians_ms)]), "|")
    if differing := sum(not all(map(row.agrees, TOLERANCE_MS)) for row in rows):
        raise RunError(
            f"the engines differ in {differing} of {len(rows)} cells. Other work on this machine slows the "
            "real-time engines, and its kernel's TCP may differ from the guest's: see docs/virtual.md"
        )


def _median(row: "Agreement", engine: str) -> str:
    median = row.medians_ms[engine]
    text = "{:.0f} ({:.0f} to {:.0f})".format(*median) if row.is_random else f"{median.value:.1f}"
    if row.is_random and engine != "virtual":
        text += f", {row.excess_ms[engine].value:+.1f}"
    return text if engine == "virtual" or row.agrees(engine) else f"**{text}, differs**"
