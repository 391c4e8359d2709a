"""Runs mutants of the changed lines against the tests that they can affect."""

import time
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from stuart.execution.environment.metadata import CannotBuild
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcomes, failed_in, family_of
from stuart.gate.pytest.suite import Suite
from stuart.gate.pytest.worker.protocol import RunPlan
from stuart.gate.selection.selector import Selector
from stuart.gate.strength.mutants import Mutant, mutants_of
from stuart.gate.verdict import Strength, Survivor
from stuart.index.index import Index
from stuart.records.changes import Action, Change
from stuart.records.model import Kind

# A mutant hangs if its tests take this many times their own time, and some seconds more.
_SLOWDOWN, _SPARE_SECONDS = 3, 1
_MUTATED = (Kind.FUNCTION, Kind.CONSTANT)


class MutationRun:
    """For a candidate whose whole suite has just given these green `outcomes`."""

    def __init__(self, suite: Suite, index: Index, impact: TestImpact, outcomes: Outcomes) -> None:
        self._suite, self._index, self._impact = suite, index, impact
        self._tree, self._outcomes = impact.candidate.tree, outcomes
        self._tests_for = cache(self._select)
        self._start_up = 0.0

    def run(self, seconds: float, untested: Collection[str]) -> Strength:
        deadline = time.monotonic() + seconds
        by_record = [
            [(change, mutant) for mutant in mutants_of(change.before, change.after)]
            for change in self._impact.diffs[0].changes
            if change.after and self._is_written(change) and change.name not in untested
        ]
        queue = [entry for turn in zip_longest(*by_record) for entry in turn if entry]
        tried, survivors = 0, []
        if queue and not self._starts_in_time(queue[0][0], seconds):
            return Strength(len(queue))
        for change, mutant in queue:
            if (left := deadline - time.monotonic()) <= 0:
                break
            if (survives := self._survives(change, mutant, left)) is not None:
                tried += 1
            if survives and (target := self._tree.find(change.name)):
                survivors.append(Survivor(change.name, target.line + mutant.line, mutant.mutation))
        survivors.sort(key=lambda survivor: (survivor.name, survivor.line))
        return Strength(len(queue), tried, tuple(survivors))

    def _is_written(self, change: Change) -> bool:
        """Whether it is code that somebody wrote, and no refactoring's doing."""
        is_code = change.kind in _MUTATED and not self._impact.test_files.is_test(change.path)
        return is_code and not self._impact.candidate.is_mechanical(change)

    def _select(self, change: Change) -> tuple[list[str], float]:
        """The tests that can notice, the new ones first, and their time."""
        test_map = self._suite.cache_for(self._tree).map
        selector = Selector(self._tree, self._impact.test_files, test_map, self._index)
        edit = replace(change, action=Action.CHANGED, before=change.after, old_name=None)
        selection = selector.select([edit], self._outcomes)
        passing = {
            node: was
            for node, was in selection.within(self._outcomes).items()
            if was.passed and not was.flaky
        }
        families = set(map(family_of, passing))
        ranked = [*self._impact.written, *(selection.names or ()), *map(family_of, passing)]
        names = [name for name in dict.fromkeys(ranked) if name in families]
        return names, sum(outcome.seconds for outcome in passing.values())

    def _starts_in_time(self, change: Change, seconds: float) -> bool:
        """Time one test on the real code. What it takes to start decides what counts as a hang."""
        started = time.monotonic()
        plan = RunPlan(self._tests_for(change)[0][:1], tolerated=(), seconds=seconds)
        is_complete = self._suite.runner.run(self._tree, plan).complete
        self._start_up = time.monotonic() - started
        return is_complete

    def _survives(self, change: Change, mutant: Mutant, left: float) -> bool | None:
        """None if there was no time to tell."""
        names, seconds = self._tests_for(change)
        module, record = self._tree.module(change.path), change.after
        assert module and record
        mutated = replace(record, source=mutant.source)
        records = (mutated if other == record else other for other in module.records)
        tree = self._tree.changed({change.path: replace(module, records=tuple(records))})
        hangs_after = _SLOWDOWN * (seconds + self._start_up) + _SPARE_SECONDS
        tolerated = list(failed_in(self._outcomes))
        plan = RunPlan(names, tolerated=tolerated, stop_early=True, seconds=min(left, hangs_after))
        started = time.monotonic()
        try:
            run = self._suite.runner.run(tree, plan)
        except CannotBuild:
            return None
        took, caught = time.monotonic() - started, failed_in(run.outcomes).keys() - set(tolerated)
        if any(run.outcomes[node].stopped for node in caught) and took >= left:
            return None
        return not caught
