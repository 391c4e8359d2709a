"""Runs a tree's tests, updates the test map and caches the whole suite's outcomes."""

import os
from posixpath import basename

from stuart.events import Emit, SuiteRan
from stuart.execution.executor import Executor
from stuart.gate.pytest.cache import OutcomeCache
from stuart.gate.pytest.outcomes import SESSION, Outcomes, any_passed
from stuart.gate.pytest.runner import Runner, RunResult
from stuart.gate.pytest.settings import PytestSettings
from stuart.gate.pytest.worker.protocol import RunPlan, TraceScope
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
        self._cache: OutcomeCache | None = None

    @property
    def cache(self) -> OutcomeCache:
        """The cache for the environment and settings as they are now."""
        settings = self._settings
        limits = (settings.test_timeout, settings.memory_mb, self._executor.isolated)
        key = repr((_FORMAT, self._executor.fingerprint, settings.pytest_args, limits))
        folder = self._layout.scratch("results") / digest_of(key.encode())
        if self._cache is None or self._cache.folder != folder:
            self._cache = OutcomeCache(folder)
        return self._cache

    def baseline(self, tree: Tree, scope: str = "baseline") -> Outcomes:
        """The whole suite's outcomes on a committed tree, from the cache if they are there."""
        if not self.may_have_tests(tree):
            return {}
        cache = self.cache
        if (outcomes := cache.get(tree)) is None:
            plan = RunPlan(trace=TraceScope(excluded=cache.map.still_traced(tree)))
            outcomes = self.run(tree, plan, scope).outcomes
            if SESSION not in outcomes or any_passed(outcomes):
                cache.put(tree, outcomes)
        return outcomes

    def run(self, tree: Tree, plan: RunPlan, scope: str) -> RunResult:
        run = self.runner.run(tree, plan) if self.may_have_tests(tree) else RunResult()
        if run.traces:
            self.cache.map.learn(tree, run.traces)
        passed = sum(outcome.passed for outcome in run.outcomes.values())
        failed = sum(outcome.failed for outcome in run.outcomes.values())
        self._emit(SuiteRan(scope, passed, failed))
        return run

    def workers_for(self, outcomes: Outcomes) -> int:
        """How many xdist workers are worth starting for a suite this slow; 0 for none."""
        seconds = sum(outcome.seconds for outcome in outcomes.values())
        workers = min(int(seconds // _SECONDS_PER_WORKER), os.cpu_count() or 1)
        can_share = workers > 1 and self._executor.interpreter.has_package("pytest-xdist")
        return workers if can_share else 0

    def may_have_tests(self, tree: Tree) -> bool:
        pytest = PytestSettings.of(tree, self._settings.pytest_args)
        return bool(pytest.files or pytest.arguments) or any(
            pytest.names_test_module(path)
            or pytest.collects_examples(path)
            or basename(path) == "conftest.py"
            for path in tree.stamps
        )
