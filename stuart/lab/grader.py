"""Runs in the sandbox, without Stuart: `grader.py REPORT TEST_FILE...`.

The report is written whole only after pytest has ended, so code that exits early earns nothing.
"""

import json
import os
import sys
from pathlib import Path

import pytest


class Recorder:
    """Each test's outcome and message. Collecting a test makes it owed."""

    def __init__(self) -> None:
        self.tests: dict[str, tuple[str, str]] = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.tests[item.nodeid] = ("owed", "pytest ended before this test did")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.tests[report.nodeid] = ("failed", _last_line(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Subtests report before their test, which can pass although they failed.
        counts = report.when == "call" or not report.passed
        if counts and self.tests[report.nodeid][0] != "failed":
            self.tests[report.nodeid] = (report.outcome, _last_line(report))


def _last_line(report: pytest.CollectReport | pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
    return str(text).partition("\n")[0].removeprefix("E ").strip()[:300]


def main(report: Path, tests: list[str]) -> None:
    report.write_text("{}")
    sys.path[:0] = [os.path.abspath("src"), os.getcwd()]
    recorder = Recorder()
    options = ["-c", os.devnull, "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider"]
    pytest.main([*options, "--import-mode=importlib", "--tb=short", "-q", *tests], [recorder])
    report.write_text(json.dumps(recorder.tests))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
