"""The tool that writes the manual's measured tables."""

import re
import shlex

import pytest

from docs.generator.measured import BENCHMARKS, Benchmark, regenerate
from docs.generator.sections import with_section

SECTION = "Method.\n\n<!-- generated: name -->\nold\n<!-- end -->\n\nMore.\n"


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_benchmark_has_its_section(name):
    assert "marker" in with_section(BENCHMARKS[name].page.read_text(), name, "marker")


@pytest.mark.parametrize(
    ("script", "shows_its_failures", "succeeds", "rewrites"),
    [
        ("echo new", False, True, True),
        ("echo new; false", False, False, False),
        ("echo new; false", True, False, True),
        ("false", True, False, False),
    ],
)
def test_only_a_finished_benchmark_rewrites_its_section(
    tmp_path, script, shows_its_failures, succeeds, rewrites
):
    page = tmp_path / "page.md"
    page.write_text(SECTION)
    benchmark = Benchmark("sh -c", page, shows_its_failures=shows_its_failures)
    assert regenerate("name", benchmark, shlex.quote(script)) == succeeds
    expected = SECTION.replace("old", r"new\n\nFrom `sh -c .* cores .*" if rewrites else "old")
    assert re.fullmatch(expected, page.read_text(), re.DOTALL)
