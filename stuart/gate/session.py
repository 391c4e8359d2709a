"""The test runs that decide one candidate."""

from dataclasses import dataclass, field, replace

from stuart.gate.comparison import Comparison, compare
from stuart.gate.flakiness import Doubts, excuses
from stuart.gate.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcome, Outcomes, family_of
from stuart.gate.pytest.runner import Plan, Run
from stuart.gate.pytest.suite import Suite
from stuart.gate.selection.selector import EVERYTHING, Selection, Selector
from stuart.index.index import Index
from stuart.records.changes import Action
from stuart.records.model import Kind

# With the whole suite due anyway, a scoped run that is more of it than this only adds time.
_SHARE_WORTH_SCOPING = 0.2
_SECONDS_PER_TEST = 0.002


@dataclass
class Memory:
    """What is kept between candidates. `green` identifies the last whose scoped tests passed."""

    doubts: Doubts = field(default_factory=Doubts)
    green: tuple[object, ...] = ()
    traced: bool = False


class TestSession:
    def __init__(
        self, suite: Suite, index: Index, memory: Memory, impact: TestImpact, expected: Outcomes
    ) -> None:
        self._suite, self._index, self._memory = suite, index, memory
        self._impact, self._expected, self._tree = impact, expected, impact.candidate.tree
        self._results = suite.results

    def hold(self, *, whole: bool, stop_early: bool) -> Comparison:
        memory, selection = self._memory, self._select()
        if (whole or selection.names is None) and (kept := self._kept_run()):
            return compare(self._impact, self._expected, kept, EVERYTHING)
        tolerated = [node for node, outcome in self._expected.items() if outcome.failed]
        trace = {"but": ()} if selection.names is None else {"only": selection.names}
        plan = Plan(selection.names, trace, tolerated, stop_early)
        mark = (self._results.folder, self._impact.candidate.base.digest, self._tree.digest)
        is_worth_it = mark != memory.green and self._is_small(selection)
        if selection.names is not None and (not whole or is_worth_it):
            # The base's map selects rightly for any draft. Only a commit has to bring it up to
            # date, and only new functions need a trace to tell whether a test enters them.
            memory.traced = whole or self._adds_functions()
            scoped = replace(plan, trace=trace if memory.traced else None)
            found = self._settled(scoped, selection, final=whole)
            memory.green = () if found.blockers else mark
            if found.blockers or not whole:
                return found
        plan = replace(
            plan,
            only=None,
            trace=None if mark == memory.green and memory.traced else trace,
            workers=self._suite.workers_for(self._expected),
        )
        found = self._settled(plan, replace(selection, names=None), final=whole)
        if found.run.complete and found.run.outcomes and (whole or not found.blockers):
            self._results.put(self._tree, found.run.outcomes)
        return found

    def _select(self) -> Selection:
        if not any(outcome.passed for outcome in self._expected.values()):
            return EVERYTHING
        test_files, test_map = self._impact.test_files, self._results.map
        ours, *theirs = (
            Selector(step.old.tree, test_files, test_map, self._index).select(
                step.changes, self._expected
            )
            for step in self._impact.steps
        )
        return Selection(None, ours.direct & theirs[0].direct) if theirs else ours

    def _is_small(self, selection: Selection) -> bool:
        part, whole = _seconds(selection.within(self._expected)), _seconds(self._expected)
        return part < _SHARE_WORTH_SCOPING * whole

    def _adds_functions(self) -> bool:
        return bool(self._impact.written) or any(
            change.kind is Kind.FUNCTION and change.action in (Action.ADDED, Action.RENAMED)
            for change in self._impact.changes
        )

    def _kept_run(self) -> Run | None:
        """An earlier run of the whole suite, unless one of its new failures has gone away."""
        outcomes = self._results.get(self._tree)
        if outcomes is None:
            return None
        known = {node for node, outcome in self._expected.items() if outcome.failed}
        failed = [
            node for node, outcome in outcomes.items() if outcome.failed and node not in known
        ]
        again = self._suite.runner.run(self._tree, Plan(list(map(family_of, failed)), tolerated=()))
        still = all(node in again.outcomes and again.outcomes[node].failed for node in failed)
        return Run(outcomes) if still else None

    def _settled(self, plan: Plan, selection: Selection, *, final: bool) -> Comparison:
        """Runs a plan, and again if it ended early on a failure that turns out not to count."""
        doubts, base = self._memory.doubts, self._impact.candidate.base
        flaky: set[str] = set()
        failing: set[str] = set()
        while True:
            run = self._suite.run(self._tree, plan, "whole" if plan.only is None else "scoped")
            found = compare(self._impact, self._expected, run, selection)
            failed = set(found.regressed) - flaky - failing
            # Any other kind of blocker makes the candidate red whatever reruns would show.
            may_be_chance = len(found.regressed) == len(found.blockers)
            if doubts.arise(failed, selection.direct, final=final) and may_be_chance:
                more = excuses(self._suite.runner, base, self._tree, plan, failed, selection.direct)
                flaky, failing = flaky | more.flaky, failing | more.failing
                doubts.unreliable |= flaky | failing
            for node in [node for node in found.blockers if node in flaky or node in failing]:
                del found.blockers[node]
                if node in flaky:
                    run.outcomes[node] = Outcome("passed", flaky=True)
                else:
                    found.known.append(node)
            if run.complete or found.blockers:
                return found
            harmless = [node for node, outcome in run.outcomes.items() if outcome.failed]
            plan = replace(plan, tolerated=[*(plan.tolerated or ()), *flaky, *harmless])


def _seconds(outcomes: Outcomes) -> float:
    return sum(outcome.seconds + _SECONDS_PER_TEST for outcome in outcomes.values())
