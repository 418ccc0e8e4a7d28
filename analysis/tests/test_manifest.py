import copy
import json
import shutil
from pathlib import Path

import pytest

from lastbyte.analysis.cautions import cautions
from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.findings import findings, scope
from lastbyte.analysis.report import method
from lastbyte.analysis.study import Study
from lastbyte.analysis.tables import arm_table

REAL_RUN = Path(__file__).with_name("format-1")
MANIFEST = json.loads((REAL_RUN / "manifest.json").read_text())
MISSING = object()


def places(value, path=()):
    """Of a list, or of a table of arms, the first entry stands for all."""
    keys = list(value) if isinstance(value, dict) else [0] if isinstance(value, list) and value else []
    for key in keys[:1] if path[-1:] in [("arms",), ("chains",), ("calibration",), ("steps_ns",)] else keys:
        yield (*path, key)
        if key not in ("commands", "link", "tcp", "cubic", "connection"):
            yield from places(value[key], (*path, key))


def changed(path, value):
    manifest = parent = copy.deepcopy(MANIFEST)
    for key in path[:-1]:
        parent = parent[key]
    if value is MISSING:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return manifest


@pytest.mark.parametrize("value", [MISSING, [{}]], ids=["missing", "wrong type"])
def test_a_damaged_manifest_is_refused_or_gives_the_same_findings(tmp_path, value):
    def words(folder):
        study = Study.load(folder)
        for part in (method.method, method.machine, method.records, method.repetition, arm_table):
            part(study)
        return scope(study), findings(study), cautions(study)

    folder, expected = shutil.copytree(REAL_RUN, tmp_path / "result"), words(REAL_RUN)
    for path in places(MANIFEST):
        (folder / "manifest.json").write_text(json.dumps(changed(path, value)))
        try:
            found = words(folder)
        except FolderError:
            continue
        assert found == expected, path


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("machine", "cpu"), MISSING, "machine.cpu is missing"),
        (("sweep", "points", 0, "loss_pct"), MISSING, "loss_pct is missing"),
        (("sweep", "points", 0, "congestion"), "cubic\nlink del eth0", "unknown value"),
        (("sweep", "samples"), "8", "sweep.samples: .* integer"),
        (("sweep", "baseline"), "other", "sweep.arms.other is missing"),
    ],
)
def test_the_fault_is_named(tmp_path, path, value, message):
    (tmp_path / "manifest.json").write_text(json.dumps(changed(path, value)))
    with pytest.raises(FolderError, match=message):
        Study.load(tmp_path)
