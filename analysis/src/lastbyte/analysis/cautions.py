"""What a reader must know before trusting a run's numbers."""

from collections.abc import Iterator

import pandas as pd

from lastbyte.analysis.axes import describe
from lastbyte.analysis.intervals import samples_needed
from lastbyte.analysis.precision import is_settled, next_target
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row, estimate
from lastbyte.analysis.wording import counted, listed, plain_number, printable


def cautions(study: Study) -> list[str]:
    checks = (_unfinished, _failures, _too_few, _imprecise, _disturbed, _modelled_cpu)
    return [text for check in checks for text in check(study)]


def _unfinished(study: Study) -> Iterator[str]:
    limit, precision_pct = study.run.sweep["samples"], study.run.sweep["precision_pct"]
    short = study.cells[study.cells["samples"] < limit]
    if precision_pct is not None:
        stopped = [point for point, cells in study.cells.groupby("point") if _has_stopped(study, cells)]
        short = short[~short["point"].isin(stopped)]
    if len(short):
        yield (
            f"The run is unfinished: samples are missing in {len(short):,} of "
            f"{counted(len(study.cells), 'cell')}. To finish it, run a sweep that names them again, with "
            f"--samples {limit} and the same --out."
        )


def _has_stopped(study: Study, cells: pd.DataFrame) -> bool:
    """Replays the rule look by look, as the runner does: earlier settings may have left further samples."""
    sweep = study.run.sweep
    size: int | None = 0
    while size is not None and size <= cells["samples"].min():
        times = {cell.arm: study.ttlb_ms[cell.Index][:size] for cell in each_row(cells)}
        size = next_target(times, sweep["precision_pct"], sweep["samples"])
    return size is None


def _failures(study: Study) -> Iterator[str]:
    cells, status = study.cells, study.run.samples["status"]
    causes = status[status != "ok"].value_counts()
    if causes.any():
        worst = cells.iloc[(cells["failures"] / cells["samples"]).argmax()]
        where = printable(worst.arm) + (f" at {describe(worst, study.axes)}" if study.axes else "")
        names = listed([f"{count:,} {printable(name)}" for name, count in causes[causes > 0].items()])
        yield (
            f"{causes.sum():,} of {counted(len(status), 'connection')} failed ({names}) and rank as "
            f"slowest. The worst cell is {where}, with {worst.failures:,} of {worst.samples:,}."
        )


def _too_few(study: Study) -> Iterator[str]:
    needed = samples_needed(50, study.run.tail)
    if few := study.cells["samples"].between(1, needed - 1).sum():
        cells = counted(few, "cell")
        yield f"There are too few samples in {cells}: a median needs {needed}. Raise --samples."


def _imprecise(study: Study) -> Iterator[str]:
    limit, precision_pct = study.run.sweep["samples"], study.run.sweep["precision_pct"]
    if precision_pct is None:
        return
    full = study.cells[study.cells["samples"] >= limit]
    if loose := sum(not is_settled(estimate(cell, "time"), precision_pct) for cell in each_row(full)):
        yield (
            f"In {counted(loose, 'cell')}, {limit:,} samples were not enough to know the median within "
            f"{plain_number(precision_pct)}%. Raise --samples."
        )


def _disturbed(study: Study) -> Iterator[str]:
    if repeats := study.cells["disturbed"].sum():
        yield (
            f"The machine disturbed {counted(repeats, 'connection')} by delaying or dropping packets by "
            "accident. Each was discarded and run again."
        )


def _modelled_cpu(study: Study) -> Iterator[str]:
    if not study.run.manifest["real_time"]:
        yield (
            "CPU time is modelled: the clock was virtual, and each handshake step was charged a time drawn "
            "from a calibration on the real CPU. Intervals leave out its error, a few percent of CPU time."
        )
