"""Rules for every test: property tests are seeded, CI accepts no avoidable skip, and each has its turn."""

import os

import pytest
from hypothesis import settings
from prerequisites import UNSUPPORTED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REAL_TIME_ENGINES = {"relay_engine", "sanitized_engine", "netem_engine"}


def _engines(item):
    """Those that a test has as fixtures, and those that a parameter such as `engine` names."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    named = (f"{value}_engine" for name, value in parameters.items() if name.endswith("engine"))
    return {*item.fixturenames, *named}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if _engines(item) & REAL_TIME_ENGINES:
            item.add_marker("real_time")
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def _fail_avoidable_skip(report):
    if report.skipped and os.environ.get("CI") and UNSUPPORTED not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"Skipped although this machine could run it: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_avoidable_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_avoidable_skip((yield))
