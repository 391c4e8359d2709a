"""Runs in the sandbox, without Stuart: `grader.py REPORT HIDDEN TEST_FILE...`.

HIDDEN is a JSON list of all the hidden files. The report is written whole only after pytest has
ended, so code that exits early earns nothing.
"""

import inspect
import json
import os
import sys
from pathlib import Path

import pytest

_SKIPS = {"skip", "skipif", "xfail", "importorskip", "skipTest", "SkipTest"}


class OutcomePlugin:
    """Records each test's outcome and message. A test that never finishes stays "pending"."""

    def __init__(self, hidden: list[str]) -> None:
        self.tests: dict[str, tuple[str, str]] = {}
        self._hidden = {os.path.realpath(path) for path in hidden}
        self._may_skip: set[str] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[pytest.Item] | None:
        """Collect nothing that is imported from the solution, even if it is named like a test."""
        if not (inspect.isfunction(obj) or inspect.isclass(obj)):
            return None
        home = sys.modules.get(obj.__module__)
        file = getattr(home, "__file__", None)
        is_imported = file and os.path.realpath(file) not in self._hidden
        return [] if is_imported and getattr(home, name, None) is obj else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.tests[item.nodeid] = ("pending", "pytest ended before this test did")
        if _skips_itself(item):
            self._may_skip.add(item.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.tests[report.nodeid] = ("failed", _last_line(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Subtests report before their test, which can pass although they failed.
        counts = report.when == "call" or not report.passed
        if counts and self.tests[report.nodeid][0] != "failed":
            is_own_skip = report.skipped and report.nodeid in self._may_skip
            outcome = "own_skip" if is_own_skip else report.outcome
            self.tests[report.nodeid] = (outcome, _last_line(report))


def _skips_itself(item: pytest.Item) -> bool:
    """Whether the test's own code asks to be skipped. Any other skip comes from the solution."""
    function = getattr(item, "function", None)
    code = getattr(function and inspect.unwrap(function), "__code__", None)
    names = {mark.name for mark in item.iter_markers()}.union(code.co_names if code else ())
    return bool(names & _SKIPS) or any(
        getattr(owner, flag, False)
        for owner in (function, getattr(item, "cls", None))
        for flag in ("__unittest_skip__", "__unittest_expecting_failure__")
    )


def _last_line(report: pytest.CollectReport | pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2][:300]
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
    return str(text).partition("\n")[0].removeprefix("E ").strip()[:300]


def main(report: Path, hidden: list[str], tests: list[str]) -> None:
    report.write_text("{}")
    sys.path[:0] = [os.path.abspath("src"), os.getcwd()]
    plugin = OutcomePlugin(hidden)
    options = ["-c", os.devnull, "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider"]
    pytest.main([*options, "--import-mode=importlib", "--tb=short", "-q", *tests], [plugin])
    report.write_text(json.dumps(plugin.tests))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), json.loads(sys.argv[2]), sys.argv[3:])
