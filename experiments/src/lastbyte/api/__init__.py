"""lastbyte from Python: run a sweep, read its samples, and write its report."""

from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.report import write_report
from lastbyte.analysis.results import load_samples, load_summary
from lastbyte.experiments.running.runner import run_sweep
from lastbyte.schema.errors import EngineError, Error, InputError, RunError

__all__ = [
    "EngineError",
    "Error",
    "FolderError",
    "InputError",
    "RunError",
    "load_samples",
    "load_summary",
    "run_sweep",
    "write_report",
]
