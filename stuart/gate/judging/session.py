"""Plans and runs the tests for one candidate: those selected, then all, with reruns of failures."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from stuart.gate.checks.environment import has_environment
from stuart.gate.judging.comparison import Comparison, compare
from stuart.gate.judging.reruns import Reruns
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import (
    Outcome,
    Outcomes,
    SuiteRun,
    any_passed,
    failed_in,
    families_of,
    family_of,
    path_of,
)
from stuart.gate.pytest.suite import Suite
from stuart.gate.pytest.worker.protocol import RunPlan, TraceScope
from stuart.gate.selection.selector import EVERYTHING, SelectedTests, Selector
from stuart.gate.selection.testmap import code_of
from stuart.gate.sight.needs import need_of
from stuart.gate.sight.reach import Reach
from stuart.index.index import Index
from stuart.records.changes import Action, Change
from stuart.records.model import Kind, Record
from stuart.records.tree import Tree

# If the whole suite must run anyway, a selection runs first only if it is at most this share of it.
_SHARE_WORTH_SCOPING = 0.2
_SECONDS_PER_TEST = 0.002
_RUNS_FOR_CHANCE, _SECONDS_FOR_CHANCE = 12, 10
_CHANCE = re.compile(
    r"\b(random|secrets|urandom|uuid[14]|getpid|rand(int|range)|choices?\(|shuffle\(|time(_ns)?\(|now\()"
)
_HIDDEN = "It passes only if the new tests run too, so one of them changes what it uses."


@dataclass
class GateState:
    """What is kept between candidates.

    `last_green` identifies the last one whose selected tests passed, and `traced` is whether they
    were traced. `unreliable` tests have been found flaky, or failing on the base.
    """

    last_green: tuple[object, ...] = ()
    traced: bool = False
    unreliable: set[str] = field(default_factory=set)
    _streaks: dict[str, int] | None = None

    def should_rerun(self, failed: set[str], direct: Collection[str], *, final: bool) -> bool:
        """Whether failures are worth reruns. Before a commit (`final`), all are.

        Between edits in a live process, a test that entered the changed code is reported at once,
        and rerun only if it fails a second time in a row.
        """
        earlier = self._streaks
        self._streaks = streaks = {node: (earlier or {}).get(node, 0) + 1 for node in failed}
        reliable = failed - self.unreliable
        is_clear = any(family_of(node) in direct and streaks[node] != 2 for node in reliable)
        return bool(failed) and (final or earlier is None or not is_clear)


class TestSession:
    """After `run`, `expected` holds the outcomes on the committed state."""

    __test__ = False

    def __init__(
        self, suite: Suite, index: Index, state: GateState, impact: TestImpact, reach: Reach
    ) -> None:
        self._suite, self._index, self._state = suite, index, state
        self._impact, self._reach, self._tree = impact, reach, impact.candidate.tree
        self._cache = suite.cache_for(self._tree)
        self.expected: Outcomes = {}
        self._is_expected_fresh = False

    def run(self, *, whole: bool, stop_early: bool) -> Comparison:
        parents = [diff.old.tree for diff in self._impact.diffs]
        self._is_expected_fresh = not any(map(self._has_baseline, parents))
        if whole and self._is_expected_fresh and not stop_early:
            return self._run_draft_first()
        self.expected = self._impact.expected(lambda parent: self._baseline(parent, None))
        state, selection, known = self._state, self._selection, list(failed_in(self.expected))
        trace = TraceScope(selection.names)
        plan = RunPlan(selection.names, trace, known, stop_early)
        if (whole or selection.names is None) and (cached := self._cached_run()):
            return self._settled(plan._replace(only=None), whole, cached)
        key = (self._cache.folder, self._impact.candidate.base.digest, self._tree.digest)
        is_worth_it = not whole or (key != state.last_green and self._is_small(selection))
        if selection.names is not None and is_worth_it:
            # The base's test map is valid for any draft. Only a commit has to bring it up to
            # date, and only new functions need a trace to tell whether a test enters them.
            state.traced = whole or self._adds_functions()
            result = self._settled(plan._replace(trace=trace if state.traced else None), whole)
            state.last_green = () if result.blockers else key
            if result.blockers or not whole:
                return result
        is_traced = key == state.last_green and state.traced
        plan = plan._replace(only=None, trace=None if is_traced else trace)
        plan = self._suite.shared_out(self._tree, plan, self.expected)
        return self._finished(self._settled(plan, whole), whole)

    def _run_draft_first(self) -> Comparison:
        """With no baseline, the base need only run what does not pass on the draft."""
        plan = self._suite.traced(self._tree)
        plan = self._suite.shared_out(self._tree, plan, None)
        run = self._cached_run() or self._suite.run(self._tree, plan, "whole")
        self.expected = self._impact.expected(lambda parent: self._baseline(parent, run.outcomes))
        return self._finished(self._settled(plan, final=True, run=run), whole=True)

    def _has_baseline(self, tree: Tree) -> bool:
        return has_environment(self._suite.executor, tree) and self._suite.has_baseline(tree)

    def _baseline(self, parent: Tree, on_draft: Outcomes | None) -> Outcomes:
        """A base that cannot be built excuses no failure, so a draft can still mend it."""
        if not has_environment(self._suite.executor, parent):
            return {}
        suite = self._suite
        return (
            suite.baseline(parent) if on_draft is None else suite.baseline_beside(parent, on_draft)
        )

    def _finished(self, result: Comparison, whole: bool) -> Comparison:
        """Finish a run of the whole suite, and cache it."""
        outcomes = result.run.outcomes
        if whole and not result.blockers and (failures := self._failures_on_repeat(outcomes)):
            result = self._settled(RunPlan(), final=True, run=SuiteRun(outcomes | failures))
            outcomes = result.run.outcomes
        if not result.blockers:
            result.blockers = self._hidden_by_new_tests(result)
            outcomes |= result.blockers
        if result.run.complete and outcomes and (whole or not result.blockers):
            self._cache.put(self._tree, outcomes)
        return result

    @cached_property
    def _selection(self) -> SelectedTests:
        if not any_passed(self.expected):
            return EVERYTHING
        test_map, expected = self._cache.map, self.expected
        ours, *theirs = (
            Selector(diff.old.tree, diff.new, test_map, self._index).select(diff.changes, expected)
            for diff in self._impact.diffs
        )
        return SelectedTests(None, ours.direct & theirs[0].direct) if theirs else ours

    @cached_property
    def _code_changes(self) -> list[Change]:
        is_test = self._impact.test_files.is_test
        return [change for change in self._impact.changes if not is_test(change.path)]

    def _is_small(self, selection: SelectedTests) -> bool:
        part, whole = _seconds(selection.within(self.expected)), _seconds(self.expected)
        return part < _SHARE_WORTH_SCOPING * whole

    def _adds_functions(self) -> bool:
        return bool(self._impact.written) or any(
            change.kind is Kind.FUNCTION and change.action in (Action.ADDED, Action.RENAMED)
            for change in self._impact.changes
        )

    def _cached_run(self) -> SuiteRun | None:
        """An earlier run of the whole suite, unless one of its failures has gone away."""
        outcomes = self._cache.get(self._tree)
        if outcomes is None or not self._suite.failures_recur(self._tree, outcomes):
            return None
        return SuiteRun(dict(outcomes))

    def _settled(self, plan: RunPlan, final: bool, run: SuiteRun | None = None) -> Comparison:
        """Compare a plan's run, and excuse the failures that reruns show not to be the draft's."""
        selection = EVERYTHING if plan.only is None else SelectedTests(tuple(plan.only))
        excuses: dict[str, Outcome] = {}
        while True:
            scope = "whole" if plan.only is None else "scoped"
            run = run or self._suite.run(self._tree, plan, scope)
            result = compare(self._impact, self.expected, run, selection)
            if result.blockers and (plan.forks or plan.workers):
                # Tests can get in each other's way when they are shared out.
                plan, run = plan._replace(forks=0, workers=0), None
                continue
            excuses |= self._excuses(result, plan, excuses.keys(), final)
            for node in [node for node in result.blockers if node in excuses]:
                del result.blockers[node]
                run.outcomes[node] = excuses[node]
                if excuses[node].failed:
                    result.known.append(node)
            if run.complete or result.blockers:
                return result
            tolerated = [*(plan.tolerated or ()), *excuses, *failed_in(run.outcomes)]
            plan, run = plan._replace(tolerated=tolerated), None

    def _excuses(
        self, result: Comparison, plan: RunPlan, settled: Collection[str], final: bool
    ) -> Outcomes:
        """The outcome to record for each blocker that is flaky, or that fails on the base too."""
        now, is_whole = result.run.outcomes, plan.only is None
        again = Reruns(self._suite.runner, self._impact, self.expected, now, plan.only)
        failed = set(result.regressed).difference(settled)
        # An old failure may have had an outside cause, and its values may differ on each run.
        old = set(result.known) if final and is_whole and not self._is_expected_fresh else set()
        old |= set(filter(again.failed_there_before, failed))
        failing = again.still_failing(old)
        for node in sorted(old - failing - failed):
            result.known.remove(node)
            result.regressed.append(node)
            result.blockers[node] = now[node]
        failed, flaky = (failed | old) - failing, set[str]()
        # Any other kind of blocker makes the candidate red, unless something is missing here.
        may_be_chance = len(result.regressed) == len(result.blockers)
        may_be_chance |= any(need_of(now[node]) for node in failed)
        direct = self._selection.direct if failed else ()
        if self._state.should_rerun(failed, direct, final=final) and may_be_chance:
            flaky, fail_too = again.sort_out(failed, self._is_near)
            failing |= fail_too
            self._state.unreliable |= flaky | fail_too
        excuses = dict.fromkeys(flaky, Outcome("passed", flaky=True))
        for node in failing:
            was = self.expected.get(node, now[node])
            is_lapse = was.lapsed or (was.passed and not self._is_expected_fresh)
            excuses[node] = now[node]._replace(lapsed=is_whole and is_lapse)
        result.passed_on_base |= again.base_passed
        return excuses

    def _is_near(self, node: str) -> bool:
        """Whether the change can affect a test."""
        if (names := self._selection.names) is None:
            return self._reach.includes(node)
        return family_of(node) in names or path_of(node) in names

    def _failures_on_repeat(self, outcomes: Outcomes) -> Outcomes:
        """If the draft draws on chance, one pass may be luck: the nearest tests run some more."""
        if not any(
            _uses_of_chance(code.after) > _uses_of_chance(code.before)
            for code in self._code_changes
        ):
            return {}
        passed = {node: now for node, now in self._selection.within(outcomes).items() if now.passed}
        nearest = sorted(passed, key=lambda node: family_of(node) not in self._selection.direct)
        spent = accumulate(_seconds({node: passed[node]}) for node in nearest)
        quick = sum(seconds < _SECONDS_FOR_CHANCE / _RUNS_FOR_CHANCE for seconds in spent)
        tests, end = nearest[: quick or 1], time.monotonic() + _SECONDS_FOR_CHANCE
        for _ in range(_RUNS_FOR_CHANCE):
            run = self._suite.runner.run(self._tree, RunPlan(families_of(tests)))
            failed = {node: why for node, why in failed_in(run.outcomes).items() if node in passed}
            if failed or time.monotonic() > end:
                return failed
        return {}

    def _hidden_by_new_tests(self, result: Comparison) -> Outcomes:
        """The old tests that fail once the draft's new tests are left out."""
        now = result.run.outcomes
        old = {
            node: outcome
            for node, outcome in self.expected.items()
            if outcome.passed and node in now and now[node].passed and not now[node].flaky
        }
        if not self._code_changes or result.new_tests.keys() <= self.expected.keys():
            return {}
        failed = tests = self._selection.within(old)
        # First the selected tests alone. One of them may rely on another old test, or be flaky,
        # so a failure counts only if it also shows twice among all the old tests.
        for names in (tests, self.expected, self.expected):
            run = self._suite.runner.run(self._tree, RunPlan(families_of(names) if failed else ()))
            failed = {node: why for node, why in failed_in(run.outcomes).items() if node in failed}
        return {
            node: outcome._replace(message=f"{outcome.message}\n{_HIDDEN}")
            for node, outcome in failed.items()
        }


def _uses_of_chance(record: Record | None) -> int:
    return len(_CHANCE.findall(code_of(record.source))) if record else 0


def _seconds(outcomes: Outcomes) -> float:
    return sum(outcome.seconds + _SECONDS_PER_TEST for outcome in outcomes.values())
