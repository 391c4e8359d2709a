"""Plans and runs the tests for one candidate: those selected, then all, with reruns of failures."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from stuart.gate.judging.comparison import Comparison, compare
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcome, Outcomes, RunResult, any_passed, family_of
from stuart.gate.pytest.runner import Runner
from stuart.gate.pytest.suite import Suite
from stuart.gate.pytest.worker.protocol import RunPlan, TraceScope
from stuart.gate.selection.selector import EVERYTHING, SelectedTests, Selector
from stuart.index.index import Index
from stuart.records.changes import Action
from stuart.records.model import Kind
from stuart.records.tree import Tree

# If the whole suite must run anyway, a selection runs first only if it is at most this share of it.
_SHARE_WORTH_SCOPING = 0.2
_SECONDS_PER_TEST = 0.002
_RERUNS = 3
_RERUNS_IN_ORDER = 2
_RERUNS_TO_BLAME_THE_CHANGE = 8
# When more tests than this fail twice, it is not by chance.
_FEW = 5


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
    __test__ = False

    def __init__(
        self, suite: Suite, index: Index, state: GateState, impact: TestImpact, expected: Outcomes
    ) -> None:
        self._suite, self._index, self._state = suite, index, state
        self._impact, self._expected, self._tree = impact, expected, impact.candidate.tree
        self._cache, self._known_failures = suite.cache_for(self._tree), _failed(expected)

    def run(self, *, whole: bool, stop_early: bool) -> Comparison:
        state, selection = self._state, self._select()
        if (whole or selection.names is None) and (cached := self._cached_run()):
            return compare(self._impact, self._expected, cached, EVERYTHING)
        trace = TraceScope(selection.names)
        plan = RunPlan(selection.names, trace, self._known_failures, stop_early)
        key = (self._cache.folder, self._impact.candidate.base.digest, self._tree.digest)
        is_worth_it = key != state.last_green and self._is_small(selection)
        if selection.names is not None and (not whole or is_worth_it):
            # The base's test map is valid for any draft. Only a commit has to bring it up to
            # date, and only new functions need a trace to tell whether a test enters them.
            state.traced = whole or self._adds_functions()
            scoped = plan._replace(trace=trace if state.traced else None)
            result = self._run_and_rerun(scoped, selection, final=whole)
            state.last_green = () if result.blockers else key
            if result.blockers or not whole:
                return result
        is_traced = key == state.last_green and state.traced
        workers = self._suite.workers_for(self._expected)
        plan = plan._replace(only=None, trace=None if is_traced else trace, workers=workers)
        result = self._run_and_rerun(plan, replace(selection, names=None), final=whole)
        if result.run.complete and result.run.outcomes and (whole or not result.blockers):
            self._cache.put(self._tree, result.run.outcomes)
        return result

    def _select(self) -> SelectedTests:
        if not any_passed(self._expected):
            return EVERYTHING
        test_map, expected = self._cache.map, self._expected
        ours, *theirs = (
            Selector(diff.old.tree, diff.new, test_map, self._index).select(diff.changes, expected)
            for diff in self._impact.diffs
        )
        return SelectedTests(None, ours.direct & theirs[0].direct) if theirs else ours

    def _is_small(self, selection: SelectedTests) -> bool:
        part, whole = _seconds(selection.within(self._expected)), _seconds(self._expected)
        return part < _SHARE_WORTH_SCOPING * whole

    def _adds_functions(self) -> bool:
        return bool(self._impact.written) or any(
            change.kind is Kind.FUNCTION and change.action in (Action.ADDED, Action.RENAMED)
            for change in self._impact.changes
        )

    def _cached_run(self) -> RunResult | None:
        """An earlier run of the whole suite, unless one of its new failures has gone away."""
        outcomes = self._cache.get(self._tree)
        if outcomes is None:
            return None
        known = set(self._known_failures)
        failed = [node for node in _failed(outcomes) if node not in known]
        plan = RunPlan(list(map(family_of, failed)), tolerated=())
        again = self._suite.runner.run(self._tree, plan).outcomes
        return RunResult(outcomes) if set(failed) <= set(_failed(again)) else None

    def _run_and_rerun(self, plan: RunPlan, selection: SelectedTests, *, final: bool) -> Comparison:
        """Run a plan and rerun its failures. Start again if it stopped at a harmless one."""
        runner, base, tree = self._suite.runner, self._impact.candidate.base, self._tree
        flaky: set[str] = set()
        failing: set[str] = set()
        while True:
            run = self._suite.run(tree, plan, "whole" if plan.only is None else "scoped")
            result = compare(self._impact, self._expected, run, selection)
            failed = set(result.regressed) - flaky - failing
            # Any other kind of blocker makes the candidate red whatever reruns would show.
            may_be_chance = len(result.regressed) == len(result.blockers)
            if self._state.should_rerun(failed, selection.direct, final=final) and may_be_chance:
                new_flaky, new_failing = _rerun(runner, base, tree, plan, failed, selection.direct)
                flaky, failing = flaky | new_flaky, failing | new_failing
                self._state.unreliable |= flaky | failing
            for node in [node for node in result.blockers if node in flaky or node in failing]:
                del result.blockers[node]
                if node in flaky:
                    run.outcomes[node] = Outcome("passed", flaky=True)
                else:
                    result.known.append(node)
            if run.complete or result.blockers:
                return result
            tolerated = [*(plan.tolerated or ()), *flaky, *_failed(run.outcomes)]
            plan = plan._replace(tolerated=tolerated)


def _rerun(
    runner: Runner, base: Tree, tree: Tree, plan: RunPlan, failed: set[str], direct: Collection[str]
) -> tuple[set[str], set[str]]:
    """Which tests that `failed` under `plan` are flaky, and which now fail on `base` too."""

    def ever(passes: bool, on: Tree, tests: set[str], times: int, alone: bool = True) -> set[str]:
        """The tests that pass, or that fail, in any of `times` runs, alone or in the whole plan."""
        seen: set[str] = set()
        for _ in range(times):
            if not (rest := tests - seen):
                break
            run = runner.run(on, RunPlan(sorted(set(map(family_of, rest))) if alone else plan.only))
            ran = {node: run.outcomes[node] for node in rest & run.outcomes.keys()}
            seen |= {node for node, now in ran.items() if (now.passed if passes else now.failed)}
        return seen

    passing, failing = partial(ever, True), partial(ever, False)
    reruns = _RERUNS if len(failed) <= _FEW else 1
    passed_alone = passing(tree, failed, reruns)
    # Passing alone proves nothing: the change may let one test spoil things for the next.
    passed_in_order = passing(tree, passed_alone, _RERUNS_IN_ORDER, alone=False)
    unaffected = {node for node in passed_in_order if family_of(node) not in direct}
    failed_on_base = failing(base, failed - passed_in_order, reruns)
    failed_on_base |= failing(base, passed_in_order - unaffected, _RERUNS_TO_BLAME_THE_CHANGE)
    flaky = unaffected | (failed_on_base & passed_alone)
    flaky |= passing(base, failed_on_base - flaky, reruns + 1)
    return flaky, failing(base, failed_on_base - flaky, 1, alone=False)


def _failed(outcomes: Outcomes) -> list[str]:
    return [node for node, outcome in outcomes.items() if outcome.failed]


def _seconds(outcomes: Outcomes) -> float:
    return sum(outcome.seconds + _SECONDS_PER_TEST for outcome in outcomes.values())
