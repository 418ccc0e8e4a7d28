"""`lastbyte crosscheck`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lastbyte.experiments.cli.options import SamplesOption
from lastbyte.experiments.errors import RunError

if TYPE_CHECKING:
    from lastbyte.experiments.crosscheck import Comparison


def crosscheck(
    sweep: Annotated[str, typer.Argument(help="A sweep file, or a shipped sweep.")] = "crosscheck",
    samples: SamplesOption = None,
) -> None:
    """Check that the three engines agree on this machine. Prints median TTLBs in ms, as Markdown."""
    from lastbyte.experiments.crosscheck import TOLERANCE_MS, compare_engines
    from lastbyte.experiments.sweep.file import load_sweep

    rows = compare_engines(load_sweep(sweep, samples=samples), lambda line: print(line, file=sys.stderr))
    several_arms = len({row.arm for row in rows}) > 1
    print("| Cell | virtual | relay | netem, in a guest |\n|---|---|---|---|")
    for row in rows:
        cell = f"{row.arm}, {_describe(row)}" if several_arms else _describe(row)
        print("|", " | ".join([cell, *(_median(row, engine) for engine in row.medians_ms)]), "|")
    if differing := sum(not all(map(row.agrees, TOLERANCE_MS)) for row in rows):
        raise RunError(
            f"the engines differ in {differing} of {len(rows)} cells. Other work on this machine slows the "
            "real-time engines, and its kernel's TCP may differ from the guest's: see docs/virtual.md"
        )


def _describe(row: "Comparison") -> str:
    from lastbyte.netem.link import Link

    link = row.point.link
    plain = Link(rtt_ms=link.rtt_ms, bandwidth_mbps=link.bandwidth_mbps, uplink_mbps=link.bandwidth_mbps)
    changed = [
        f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in vars(link).items()
        if value != getattr(plain, name)
    ]
    size = f"{row.point.transfer_bytes / 1024:g} KiB"
    return ", ".join([f"{link.rtt_ms:g} ms", f"{link.bandwidth_mbps:g} Mbit/s", size, *changed])


def _median(row: "Comparison", engine: str) -> str:
    median = row.medians_ms[engine]
    text = "{:.0f} ({:.0f} to {:.0f})".format(*median) if row.is_random else f"{median.value:.1f}"
    if row.is_random and engine != "virtual":
        text += f", {row.excess_ms[engine].value:+.1f}"
    return text if engine == "virtual" or row.agrees(engine) else f"**{text}, differs**"
