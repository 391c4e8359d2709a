"""Runs a tree's tests, updates the test map and caches the whole suite's outcomes."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from posixpath import basename

from stuart.events import Emit, SuiteRan
from stuart.execution.executor import Executor
from stuart.gate.pytest.outcomes import SESSION, Outcome, Outcomes, RunResult, any_passed
from stuart.gate.pytest.runner import Runner
from stuart.gate.pytest.settings import PytestSettings
from stuart.gate.pytest.worker.protocol import RunPlan, TraceScope
from stuart.gate.selection.testmap import TestMap
from stuart.layout import Layout, write_atomically
from stuart.records.model import digest_of
from stuart.records.tree import Tree
from stuart.settings import Settings

# Each xdist worker starts an interpreter and collects everything, so it must have this much to do.
_SECONDS_PER_WORKER = 10
_FORMAT = 2
_TREES_KEPT = 24
_TREES_IN_MEMORY = 4
_ENVIRONMENTS_KEPT = 4


class Suite:
    def __init__(self, layout: Layout, settings: Settings, executor: Executor, emit: Emit) -> None:
        self._layout, self._settings, self._executor, self._emit = layout, settings, executor, emit
        self.runner = Runner(executor, settings, emit)
        self._caches: dict[Path, OutcomeCache] = {}

    def cache_for(self, tree: Tree | None) -> "OutcomeCache":
        """The cache for the tree's environment, and the settings as they are now."""
        settings = self._settings
        caps = (settings.test_timeout, settings.memory_mb, settings.disk_mb, settings.max_processes)
        limits = (caps, self._executor.sandbox.mode)
        command = settings.pytest_args, settings.test_folder
        key = repr((_FORMAT, self._executor.fingerprint_for(tree), command, limits))
        folder = self._layout.scratch("results") / digest_of(key.encode())
        if folder not in self._caches:
            # The base and the draft may each have an environment of their own.
            self._caches = dict([*self._caches.items()][-1:]) | {folder: OutcomeCache(folder)}
        return self._caches[folder]

    def baseline(self, tree: Tree, scope: str = "baseline") -> Outcomes:
        """The whole suite's outcomes on a committed tree, from the cache if they are there."""
        if not self.may_have_tests(tree):
            return {}
        cache = self.cache_for(tree)
        if (outcomes := cache.get(tree)) is None:
            plan = RunPlan(trace=TraceScope(excluded=cache.map.still_traced(tree)))
            outcomes = self.run(tree, plan, scope).outcomes
            if SESSION not in outcomes or any_passed(outcomes):
                cache.put(tree, outcomes)
        return outcomes

    def run(self, tree: Tree, plan: RunPlan, scope: str) -> RunResult:
        run = self.runner.run(tree, plan) if self.may_have_tests(tree) else RunResult()
        if run.traces:
            self.cache_for(tree).map.learn(tree, run.traces)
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
        pytest = PytestSettings.of(tree, self._settings)
        return bool(pytest.files or pytest.arguments) or any(
            pytest.names_test_module(path)
            or pytest.collects_examples(path)
            or basename(path) == "conftest.py"
            for path in tree.stamps
        )


class OutcomeCache:
    """Recent trees' outcomes and the test map, on disk. A damaged file counts as missing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.map = TestMap(folder / "map")
        self._loaded: dict[str, Outcomes] = {}

    def get(self, tree: Tree) -> Outcomes | None:
        file = self._file(tree)
        if tree.digest not in self._loaded:
            with suppress(OSError, ValueError, TypeError, AttributeError):
                rows = json.loads(file.read_bytes())
                self._remember(tree, {node: Outcome(*row) for node, row in rows.items()})
        if tree.digest in self._loaded and file.exists():
            # Pruning goes by age, and a baseline must outlast a long series of drafts.
            file.touch()
        return self._loaded.get(tree.digest)

    def put(self, tree: Tree, outcomes: Outcomes) -> None:
        self.map.save(tree)
        self._remember(tree, outcomes)
        write_atomically(self._file(tree), json.dumps(outcomes).encode())
        # Another process may be pruning too.
        with suppress(FileNotFoundError):
            for file in _all_but_newest(list(self.folder.glob("*.json")), _TREES_KEPT):
                file.unlink()
            for folder in _all_but_newest(list(self.folder.parent.iterdir()), _ENVIRONMENTS_KEPT):
                shutil.rmtree(folder)

    def _file(self, tree: Tree) -> Path:
        return self.folder / f"{tree.digest}.json"

    def _remember(self, tree: Tree, outcomes: Outcomes) -> None:
        self._loaded[tree.digest] = outcomes
        if len(self._loaded) > _TREES_IN_MEMORY:
            del self._loaded[next(iter(self._loaded))]


def _all_but_newest(paths: list[Path], kept: int) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)[:-kept]
