"""A result folder's report: one self-contained page, a README, and figures as PNG and PDF."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2

from lastbyte.analysis import tables
from lastbyte.analysis.answer import answer, point_tally, population_table
from lastbyte.analysis.cautions import cautions
from lastbyte.analysis.errors import as_run_error
from lastbyte.analysis.figures.by_arm import handshake_bytes, percentiles_by_arm
from lastbyte.analysis.figures.chart import Chart, figure_style, render
from lastbyte.analysis.figures.distributions import distributions
from lastbyte.analysis.figures.heat_maps import heat_map, round_trip_map, transport_map
from lastbyte.analysis.figures.stacks import stacks
from lastbyte.analysis.figures.trend import trend
from lastbyte.analysis.figures.who_pays import who_pays
from lastbyte.analysis.findings import findings, scope
from lastbyte.analysis.folder import write_whole
from lastbyte.analysis.published.figures import paper_figures
from lastbyte.analysis.published.section import paper_section
from lastbyte.analysis.report import method
from lastbyte.analysis.study import Study
from lastbyte.analysis.wording import printable

_WHO_PAYS_VIEWS = (who_pays, stacks, transport_map, round_trip_map, trend, heat_map)
_VIEWS = (percentiles_by_arm, distributions, handshake_bytes)
_FIGURE_FILE = re.compile(
    r"(paper-([1-9]|[12][0-9]|30)|round-trips|transports|stacks|trend|by-(rtt|bandwidth|transfer)|arms|heat-map|distributions|handshake-bytes)\.(png|pdf)"
)
_README_MARK = (
    "<!-- Written by `lastbyte report`, which replaces it. Delete this line to keep your edits. -->"
)


@dataclass(frozen=True)
class _Picture:
    name: str
    title: str
    caption: str
    png_base64: str


@as_run_error()
def write_report(path: Path | str, baseline: str | None = None, *, embed_figures: bool = True) -> Path:
    """Writes report.html, README.md and figures/ in a result folder, and returns the page's path.

    Without `embed_figures`, the page is smaller and needs figures/ beside it.
    A README.md that somebody else wrote is left alone. Raises FolderError if the folder holds no result.
    """
    folder = Path(path)
    study = Study.load(folder, baseline)
    paper = study.run.sweep.publication
    with figure_style():
        paper_pictures = _save(paper_figures(study, paper) if paper else [], folder / "figures")
        payers, pictures = (
            _save((chart for view in views for chart in view(study)), folder / "figures")
            for views in (_WHO_PAYS_VIEWS, _VIEWS)
        )
    current = {picture.name for picture in paper_pictures + payers + pictures}
    for file in folder.glob("figures/*"):
        if _FIGURE_FILE.fullmatch(file.name) and file.stem not in current:
            file.unlink()
    content = {
        "name": printable(study.run.sweep.name),
        "embed_figures": embed_figures,
        "scope": scope(study),
        "answer": answer(study),
        "tally": point_tally(study),
        "by_population": population_table(study),
        "populations": method.populations(study),
        "payers": payers,
        "findings": findings(study),
        "cautions": cautions(study),
        "thresholds": tables.threshold_table(study),
        "paper": paper and paper_section(study, paper),
        "paper_pictures": paper_pictures,
        "pictures": pictures,
        "arms": tables.arm_table(study),
        "ttlb": tables.cell_table(study, "ttlb"),
        "handshake": tables.cell_table(study, "handshake"),
        "method": method.method(study),
        "machine": method.machine(study),
        "records": method.records(study),
        "repetition": method.repetition(study),
    }
    readme = folder / "README.md"
    if not readme.exists() or _README_MARK.encode() in readme.read_bytes():
        _write(readme, f"{_fill('README.md', content)}\n\n{_README_MARK}\n".encode())
    _write(folder / "report.html", f"{_fill('report.html', content)}\n".encode())
    return folder / "report.html"


def _save(charts: Iterable[Chart], directory: Path) -> list[_Picture]:
    directory.mkdir(exist_ok=True)
    pictures = []
    for chart in charts:
        png, pdf = render(chart)
        _write(directory / f"{chart.name}.png", png)
        _write(directory / f"{chart.name}.pdf", pdf)
        pictures.append(_Picture(chart.name, chart.title, chart.caption, base64.b64encode(png).decode()))
    return pictures


def _write(path: Path, content: bytes) -> None:
    write_whole(path, lambda file: file.write(content))


def _fill(template: str, content: Mapping[str, object]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        autoescape=jinja2.select_autoescape(["html.jinja"]),
    )
    environment.filters["text"] = _markdown_text
    return environment.get_template(f"{template}.jinja").render(content)


def _markdown_text(value: object) -> str:
    """Escapes whatever could start markup, a list, a link or a table's cell."""
    text = re.sub(r"[\\`*_\[\]<>|&$~#@]|^[-+=](?![\d.])|:(?=//)|(?<=www)\.", r"\\\g<0>", str(value).lstrip())
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", text)
