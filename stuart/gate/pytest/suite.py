"""Runs a tree's tests, updates the test map and caches the whole suite's outcomes."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from posixpath import basename

from stuart.events import Emit, SuiteRan
from stuart.execution.executor import Executor
from stuart.gate.pytest.outcomes import (
    EXIT,
    SESSION,
    Outcome,
    Outcomes,
    SuiteRun,
    any_passed,
    failed_in,
    families_of,
    path_of,
)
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
_FORMAT = 4
_TREES_KEPT = 24
_TREES_IN_MEMORY = 4
_ENVIRONMENTS_KEPT = 4


class Suite:
    def __init__(self, layout: Layout, settings: Settings, executor: Executor, emit: Emit) -> None:
        self._layout, self._settings, self.executor, self._emit = layout, settings, executor, emit
        self.runner = Runner(executor, settings, emit)
        self._caches: dict[Path, OutcomeCache] = {}

    def cache_for(self, tree: Tree | None) -> "OutcomeCache":
        """The cache for the tree's environment, and the settings as they are now."""
        settings = self._settings
        caps = (settings.test_timeout, settings.memory_mb, settings.disk_mb, settings.max_processes)
        limits = (caps, self.executor.sandbox.mode)
        command = settings.pytest_args, settings.test_folder
        key = repr((_FORMAT, self.executor.fingerprint_for(tree), command, limits))
        folder = self._layout.scratch("results") / digest_of(key.encode())
        if folder not in self._caches:
            # The base and the draft may each have an environment of their own.
            latest = list(self._caches.items())[-1:]
            self._caches = dict([*latest, (folder, OutcomeCache(folder))])
        return self._caches[folder]

    def baseline(self, tree: Tree, scope: str = "baseline", *, fresh: bool = False) -> Outcomes:
        """The whole suite's outcomes on a committed tree: from the cache, unless `fresh`."""
        if not self.may_have_tests(tree):
            return {}
        cache = self.cache_for(tree)
        if fresh or (outcomes := cache.get(tree)) is None:
            outcomes = self._with_lapses(tree, self.run(tree, self.traced(tree), scope).outcomes)
            if SESSION not in outcomes or any_passed(outcomes):
                cache.put(tree, outcomes)
        return outcomes

    def baseline_beside(self, base: Tree, on_draft: Outcomes) -> Outcomes:
        """As much of a baseline as a draft's outcomes need. What passes there is not run again.

        Tests that come before a failure in its file do run, since it may rely on them.
        """
        if self.has_baseline(base) or EXIT in on_draft:
            return self.baseline(base)
        spared, troubled = [], set()
        for node, outcome in reversed(on_draft.items()):
            if outcome.failed:
                troubled.add(path_of(node))
            elif outcome.passed and "::" in node and path_of(node) not in troubled:
                spared.append(node)
        run = self.run(base, RunPlan(spared=spared), "baseline")
        found = {node: on_draft[node] for node in run.spared} | run.outcomes
        in_order = {node: found[node] for node in on_draft if node in found} | found
        return self._with_lapses(base, in_order)

    def has_baseline(self, tree: Tree) -> bool:
        return not self.may_have_tests(tree) or self.cache_for(tree).get(tree) is not None

    def failures_recur(self, tree: Tree, outcomes: Outcomes) -> bool:
        """Whether each test that failed in an earlier run on this tree fails again now."""
        failed = failed_in(outcomes).keys() - {EXIT}
        again = self.runner.run(tree, RunPlan(families_of(sorted(failed)))).outcomes
        return failed <= failed_in(again).keys()

    def traced(self, tree: Tree) -> RunPlan:
        """The whole suite, with a trace of each test that lacks a valid one."""
        return RunPlan(trace=TraceScope(excluded=self.cache_for(tree).map.still_traced(tree)))

    def run(self, tree: Tree, plan: RunPlan, scope: str) -> SuiteRun:
        run = self.runner.run(tree, plan) if self.may_have_tests(tree) else SuiteRun()
        if run.traces:
            self.cache_for(tree).map.learn(tree, run.traces)
        passed = sum(outcome.passed for outcome in run.outcomes.values())
        failed = sum(outcome.failed for outcome in run.outcomes.values())
        self._emit(SuiteRan(scope, passed, failed))
        return run

    def shared_out(self, tree: Tree, plan: RunPlan, expected: Outcomes | None) -> RunPlan:
        """The plan with `workers` forks, or with xdist if the project's own settings use that."""
        pytest, cores = PytestSettings.of(tree, self._settings), os.cpu_count() or 1
        # Coverage that forks measure is lost, and the project may set a floor on it.
        if self._settings.workers > 1 and not pytest.measures_coverage:
            return plan._replace(forks=self._settings.workers)
        seconds = sum(outcome.seconds for outcome in (expected or {}).values())
        workers = cores if expected is None else min(int(seconds // _SECONDS_PER_WORKER), cores)
        uses_xdist = any(word.startswith(("-n", "--numprocesses")) for word in pytest.options)
        return plan._replace(workers=workers) if uses_xdist and workers > 1 else plan

    def may_have_tests(self, tree: Tree) -> bool:
        pytest = PytestSettings.of(tree, self._settings)
        return bool(pytest.files or pytest.arguments) or any(
            pytest.names_test_module(path)
            or pytest.collects_examples(path)
            or basename(path) == "conftest.py"
            for path in tree.stamps
        )

    def _with_lapses(self, tree: Tree, outcomes: Outcomes) -> Outcomes:
        """Mark the failures of tests that passed on this tree before, in any environment."""
        if failed := failed_in(outcomes):
            for file in self._layout.scratch("results").glob(f"*/{tree.digest}.json"):
                for node, was in (_read(file) or {}).items():
                    if node in failed and (was.passed or was.lapsed):
                        outcomes[node] = failed[node]._replace(lapsed=True)
        return outcomes


class OutcomeCache:
    """Recent trees' outcomes and the test map, on disk. A damaged file counts as missing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.map = TestMap(folder / "map")
        self._loaded: dict[str, Outcomes] = {}

    def get(self, tree: Tree) -> Outcomes | None:
        file = self._file(tree)
        if tree.digest not in self._loaded and (outcomes := _read(file)) is not None:
            self._remember(tree, outcomes)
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


def _read(file: Path) -> Outcomes | None:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {node: Outcome(*row) for node, row in json.loads(file.read_bytes()).items()}
    return None


def _all_but_newest(paths: list[Path], kept: int) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)[:-kept]
