"""Runs a tree's tests, teaching the test map and keeping the whole suite's outcomes."""

import os
from posixpath import basename

from stuart.events import Emit, SuiteRan
from stuart.execution.executor import Executor
from stuart.gate.health import require_pytest
from stuart.gate.pytest.cache import Results
from stuart.gate.pytest.outcomes import SESSION, Outcomes
from stuart.gate.pytest.runner import Plan, Run, Runner
from stuart.gate.pytest.settings import PytestSettings
from stuart.layout import Layout
from stuart.records.model import digest_of
from stuart.records.tree import Tree
from stuart.settings import Settings

# Each xdist worker starts an interpreter and collects everything, so it must have this much to do.
_SECONDS_PER_WORKER = 10
_FORMAT = 1


class Suite:
    def __init__(self, layout: Layout, settings: Settings, executor: Executor, emit: Emit) -> None:
        self._layout, self._settings, self._executor, self._emit = layout, settings, executor, emit
        self.runner = Runner(executor, settings, emit)
        self._results: Results | None = None

    @property
    def results(self) -> Results:
        """Those of the environment as it is now."""
        settings = self._settings
        limits = (settings.test_timeout, settings.memory_mb, self._executor.isolated)
        key = repr((_FORMAT, self._executor.fingerprint, settings.pytest_args, limits))
        folder = self._layout.scratch("results") / digest_of(key.encode())
        if self._results is None or self._results.folder != folder:
            self._results = Results(folder)
        return self._results

    def baseline(self, tree: Tree, scope: str = "baseline") -> Outcomes:
        """The whole suite's outcomes on a committed tree."""
        if not self.may_have_tests(tree):
            return {}
        results = self.results
        if (outcomes := results.get(tree)) is None:
            plan = Plan(trace={"but": results.map.still_true_of(tree)})
            outcomes = self.run(tree, plan, scope).outcomes
            if SESSION not in outcomes or any(one.passed for one in outcomes.values()):
                results.put(tree, outcomes)
        return outcomes

    def run(self, tree: Tree, plan: Plan, scope: str) -> Run:
        run = self.runner.run(tree, plan) if self.may_have_tests(tree) else Run()
        require_pytest(run.outcomes)
        if run.traces:
            self.results.map.learn(tree, run.traces)
        passed = sum(outcome.passed for outcome in run.outcomes.values())
        self._emit(SuiteRan(scope, passed, sum(one.failed for one in run.outcomes.values())))
        return run

    def workers_for(self, outcomes: Outcomes) -> int:
        """How many xdist workers pay for a suite that took this long; 0 to run it in one fork."""
        seconds = sum(outcome.seconds for outcome in outcomes.values())
        workers = min(int(seconds // _SECONDS_PER_WORKER), os.cpu_count() or 1)
        return workers if workers > 1 and self._executor.has_package("pytest-xdist") else 0

    def may_have_tests(self, tree: Tree) -> bool:
        pytest = PytestSettings.of(tree, self._settings.pytest_args)
        return bool(pytest.files or pytest.arguments) or any(
            pytest.names_test_module(path)
            or pytest.collects_examples(path)
            or basename(path) == "conftest.py"
            for path in tree.stamps
        )
