"""What a reader must know before trusting a run's numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lastbyte.analysis.axes import describe
from lastbyte.analysis.intervals import samples_needed
from lastbyte.analysis.precision import is_settled, looks, next_target
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row, read_estimate
from lastbyte.analysis.wording import listed, printable
from lastbyte.schema.sampling import Rule
from lastbyte.schema.spelling import counted, plain_number

_MOST_OUTPUTS, _MOST_OUTPUT_LETTERS = 6, 500


def cautions(study: Study) -> list[str]:
    checks = (
        *(_unfinished, _failures, _outputs, _rejected_early_data, _too_few, _imprecise, _disturbed),
        *(_from_the_wire, _modelled_cpu),
    )
    return [text for check in checks for text in check(study)]


def _unfinished(study: Study) -> Iterator[str]:
    together = defaultdict(list)
    for cell in each_row(study.cells):
        rule = study.run.rules[cell.Index][-1]
        if cell.samples < rule.samples:
            together[cell.point, cell.samples, replace(rule, after=0)].append(cell)
    limits = [
        rule.samples
        for (_, _, rule), cells in together.items()
        if not _has_stopped(study, cells, rule)
        for _ in cells
    ]
    if limits:
        yield (
            f"The run is unfinished: samples are missing in {len(limits):,} of "
            f"{counted(len(study.cells), 'cell')}. To finish it, run a sweep that names them again, with "
            f"--samples {max(limits)} and the same --out."
        )


def _has_stopped(study: Study, cells: list[Any], rule: Rule) -> bool:
    """Replays the rule look by look, as the runner does: earlier settings may have left further samples."""
    if rule.gated:  # the folder does not hold the limits that stopped it
        return cells[0].samples in looks(rule.samples)
    size: int | None = 0
    while rule.precision_pct and size is not None and size <= cells[0].samples:
        times = {cell.arm: study.ttlb_ms[cell.Index][:size] for cell in cells}
        size = next_target(times, rule.precision_pct, rule.samples)
    return size is None


def _worst(study: Study, column: str) -> str:
    worst = study.cells.iloc[(study.cells[column] / study.cells["samples"]).argmax()]
    where = printable(worst.arm) + (f" at {describe(worst, study.axes)}" if study.axes else "")
    return f"The worst cell is {where}, with {worst[column]:,} of {worst.samples:,}."


def _failures(study: Study) -> Iterator[str]:
    status = study.run.samples["status"]
    causes = status[status != "ok"].value_counts()
    if causes.any():
        names = listed([f"{count:,} {printable(name)}" for name, count in causes[causes > 0].items()])
        late = causes.sum() - study.cells["handshake_failures"].sum()
        kept = f" {late:,} of them finished the handshake, and count with the times that they reached."
        yield (
            f"{causes.sum():,} of {counted(len(status), 'connection')} failed ({names}) and rank as "
            f"slowest to the last byte.{kept if late else ''} {_worst(study, 'failures')}"
        )


def _outputs(study: Study) -> Iterator[str]:
    samples = study.run.samples
    said = samples.loc[samples["output"].notna(), ["cell", "output"]]
    arms = study.run.cells["arm"].to_numpy()[said["cell"]]
    for arm, output in said["output"].groupby(arms, sort=False).first().head(_MOST_OUTPUTS).items():
        line = " ".join(output.split())
        cut = " ... The column `output` has the rest." * (len(line) > _MOST_OUTPUT_LETTERS)
        yield printable(f"A failure of {arm}: {line[:_MOST_OUTPUT_LETTERS]}{cut}")


def _rejected_early_data(study: Study) -> Iterator[str]:
    if rejected := study.cells["early_data_rejected"].sum():
        yield (
            f"Early data was rejected in {counted(rejected, 'connection')}. Each sent its request again "
            f"after the handshake, and counts with the time that it took. "
            + _worst(study, "early_data_rejected")
        )


def _too_few(study: Study) -> Iterator[str]:
    needed = [samples_needed(50, tail) for tail in study.run.tails]
    if few := [least for least, count in zip(needed, study.run.counts, strict=True) if 0 < count < least]:
        cells = counted(len(few), "cell")
        yield f"There are too few samples in {cells}: a median needs {max(few)}. Raise --samples."


def _imprecise(study: Study) -> Iterator[str]:
    loose: Counter[tuple[int, float]] = Counter()
    for cell in each_row(study.cells):
        rule = study.run.rules[cell.Index][-1]
        if rule.precision_pct and cell.samples >= rule.samples:
            loose[rule.samples, rule.precision_pct] += not is_settled(
                read_estimate(cell, "time"), rule.precision_pct
            )
    for (limit, precision_pct), count in (+loose).items():
        yield (
            f"In {counted(count, 'cell')}, {limit:,} samples were not enough to know the median within "
            f"{plain_number(precision_pct)}%. Raise --samples."
        )


def _disturbed(study: Study) -> Iterator[str]:
    if repeats := study.cells["disturbed"].sum():
        yield (
            f"The machine disturbed {counted(repeats, 'connection')} by delaying or dropping packets by "
            "accident. Each was discarded and run again."
        )


def _from_the_wire(study: Study) -> Iterator[str]:
    arms = study.run.sweep.arms
    if others := [printable(name) for name, arm in arms.items() if arm.runs_other_programs]:
        yield (
            f"The times of {listed(others)} come from the wire, where each sample's TLS version, group, "
            "retry, resumption and bytes were checked. The wire cannot show the certificates' algorithms, "
            "whether the client verified them, whose code did the work, or what the response said."
        )
    if any(arm.client == "chromium" for arm in arms.values()):
        yield "Chromium was told to trust the server's key, so its times leave out verifying the chain."


def _modelled_cpu(study: Study) -> Iterator[str]:
    others = [arm.runs_other_programs for arm in study.run.sweep.arms.values()]
    if study.run.manifest.real_time:
        return
    if not all(others):
        yield (
            f"CPU time is modelled{' for our own programs' * any(others)}: the clock was virtual, and each "
            "handshake step was charged a time drawn from a calibration on the real CPU. Intervals leave out "
            "its error, a few percent of CPU time."
        )
    if any(others):
        yield (
            "The clock was virtual, and other programs were charged the CPU time that they used on the host, "
            "from the first SYN on. That varies, so a seed does not repeat their samples exactly."
        )
