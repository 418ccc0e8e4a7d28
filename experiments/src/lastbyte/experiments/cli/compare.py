"""`lastbyte compare`."""

import tempfile

from lastbyte.experiments.cli.options import LINK_PANEL, EngineOption, OutOption, Typed, flags_for
from lastbyte.experiments.definition.defaults import DEFAULT_GRID, default_arms
from lastbyte.schema.certificates import CERTIFICATES
from lastbyte.schema.conditions import CONDITIONS
from lastbyte.schema.sampling import SAMPLING


@flags_for("grid", CONDITIONS, several=True, panel=LINK_PANEL, shown_defaults=DEFAULT_GRID)
@flags_for("sampling", SAMPLING)
@flags_for("chain", CERTIFICATES, "like", "sent_alone")
def compare(
    grid: Typed, sampling: Typed, chain: Typed, engine: EngineOption = "auto", out: OutOption = None
) -> None:
    """Compare classical and post-quantum TLS on one link. Repeat a link flag for several values."""
    from lastbyte.experiments.definition.file import parse_sweep

    sweep = parse_sweep(
        {"name": "compare", "arms": default_arms(chain), "grid": DEFAULT_GRID | grid, **sampling}
    )

    from rich.console import Console

    from lastbyte.analysis.terminal import print_summary
    from lastbyte.experiments.running.runner import run_sweep

    with tempfile.TemporaryDirectory(prefix="lastbyte-") as scratch:
        print_summary(run_sweep(sweep, out or scratch, engine=engine), Console())
