"""Rules for every test: property tests are seeded, and CI accepts no avoidable skip."""

import os

import pytest
from hypothesis import settings
from prerequisites import UNSUPPORTED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
