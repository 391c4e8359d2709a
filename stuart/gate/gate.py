"""Judges a tree: checks, then the tests that a change can affect, then the whole suite."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stuart.events import Emit, ignore
from stuart.gate.bench import Bench
from stuart.gate.checks.findings import findings
from stuart.gate.comparison import Comparison, compare
from stuart.gate.failures import Explainer
from stuart.gate.flakiness import Excuses, excuses
from stuart.gate.health import require_a_pass
from stuart.gate.outcomes import Outcome, Outcomes, family_of, path_of
from stuart.gate.runner import Plan, Run
from stuart.gate.selection import Selection, Selector
from stuart.gate.sides import Sides
from stuart.gate.study import Study
from stuart.gate.suite import Suite
from stuart.gate.verdict import Trial, Verdict
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.records.changes import Action
from stuart.records.model import Kind
from stuart.records.tree import Tree
from stuart.settings import Settings

# With the whole suite due anyway, a scoped run that is more of it than this only adds time.
_SHARE_WORTH_SCOPING = 0.25
_SECONDS_PER_TEST = 0.001


class Gate:
    """Starts nothing until it is asked. One caller at a time."""

    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        index: Index,
        emit: Emit = ignore,
        *,
        mypy: bool = False,
    ) -> None:
        self._settings, self._index, self.mypy = settings, index, mypy
        self.bench = Bench(layout, settings, emit)
        self._suite = Suite(layout, settings, self.bench, emit)
        self._sides: Sides | None = None
        self._scoped_green: tuple[object, ...] = ()
        self._has_judged = False
        self._times_failed: dict[str, int] = {}
        self._unreliable: set[str] = set()

    def close(self) -> None:
        self._suite.runner.close()
        self.bench.close()

    def judge(
        self, trial: Trial, *, whole: bool, stop_early: bool = False, commands: Sequence[str] = ()
    ) -> Verdict:
        """Raises StuartError if the environment is broken."""
        study = self._study(trial)
        found = findings(
            self.bench,
            self._index,
            self._settings,
            trial.base,
            trial.tree,
            mypy=self.mypy,
            commands=tuple(commands),
        )
        if found:
            return Verdict(False, findings=tuple(found), test_changes=study.test_changes)
        is_committed = trial.other is None and not study.changes
        if is_committed and not whole:
            return Verdict(False)
        scope = "whole" if is_committed else "baseline"
        expected = study.expected(lambda tree: self._suite.baseline(tree, scope))
        if is_committed:
            run = Run(expected)
            return self._verdict(study, expected, run, compare(study, expected, run, _ALL), True)
        try:
            return self._test(study, expected, whole, stop_early)
        finally:
            self._has_judged = True

    def try_new_tests(self, trial: Trial) -> Verdict:
        """Runs only the new and changed tests, with no checks."""
        study = self._study(trial)
        # A changed table of cases, or a new subclass, makes tests that no function shows.
        files = [
            change.path
            for change in study.changes
            if study.sides.holds_tests(change.path) and change.after
            if (change.kind, change.action) in _MAY_MAKE_TESTS
            if not any(path_of(node) == change.path for node in study.written)
        ]
        old = study.expected(self._suite.baseline) if files else {}
        run = self._suite.run(trial.tree, Plan([*study.written, *files]), "scoped")
        new = {n: one for n, one in run.outcomes.items() if n not in old or _is_written(study, n)}
        run = Run(new)
        return self._verdict(study, {}, run, compare(study, {}, run, _ALL), False)

    def outcomes(self, tree: Tree, paths: Iterable[str] = ()) -> dict[str, str]:
        """pytest's word for each test of a tree, or of some files or folders in it."""
        places = [path.removeprefix("./").rstrip("/") for path in paths]
        files = [one for one in tree.stamps if one.startswith(tuple(f"{p}/" for p in places))]
        if places:
            outcomes = self._suite.run(tree, Plan([*places, *files]), "scoped").outcomes
        else:
            outcomes = self._suite.baseline(tree, "whole")
        return {node: outcome.status for node, outcome in outcomes.items()}

    def is_test(self, tree: Tree, path: str) -> bool:
        """Whether a file, which need not exist yet, is on the tests' side."""
        if self._sides is None or self._sides.tree is not tree:
            self._sides = Sides(tree, self._index, self._settings.pytest_args)
        return self._sides.is_test(path)

    def test_changes(self, trial: Trial) -> tuple[str, ...]:
        """The changes to existing tests and their settings, which a person must approve."""
        return self._study(trial).test_changes

    def _study(self, trial: Trial) -> Study:
        return Study(trial, self._index, self._settings.pytest_args)

    def _test(self, study: Study, expected: Outcomes, whole: bool, stop_early: bool) -> Verdict:
        trial, results = study.trial, self._suite.results
        selection = self._select(study, expected)
        tolerated = [node for node, outcome in expected.items() if outcome.failed]
        trace = {"but": ()} if selection.names is None else {"only": selection.names}
        plan = Plan(selection.names, trace, tolerated, stop_early)
        mark = (results.folder, trial.base.digest, trial.tree.digest)
        kept = self._kept_run(trial.tree, expected) if whole or selection.names is None else None
        if kept:
            return self._verdict(study, expected, kept, compare(study, expected, kept, _ALL), whole)
        is_small = _seconds(selection.within(expected)) < _SHARE_WORTH_SCOPING * _seconds(expected)
        if selection.names is not None and (not whole or (is_small and mark != self._scoped_green)):
            run, found = self._settled(study, expected, plan, selection, final=whole)
            self._scoped_green = () if found.blockers else mark
            if found.blockers or not whole:
                return self._verdict(study, expected, run, found, False)
        plan = replace(
            plan,
            only=None,
            trace=None if mark == self._scoped_green else trace,
            workers=self._suite.workers_for(expected),
        )
        run, found = self._settled(study, expected, plan, replace(selection, names=None), whole)
        if (
            run.complete
            and (whole or not found.blockers)
            and self._suite.may_have_tests(trial.tree)
        ):
            results.put(trial.tree, run.outcomes)
        return self._verdict(study, expected, run, found, whole)

    def _select(self, study: Study, expected: Outcomes) -> Selection:
        if not any(outcome.passed for outcome in expected.values()):
            return _ALL
        selections = [
            Selector(step.old.tree, study.sides, self._suite.results.map, self._index).select(
                step.changes, expected
            )
            for step in study.steps
        ]
        if len(selections) == 1:
            return selections[0]
        return Selection(None, selections[0].direct & selections[1].direct)

    def _kept_run(self, tree: Tree, expected: Outcomes) -> Run | None:
        """An earlier run of the whole suite, unless one of its new failures has gone away."""
        outcomes = self._suite.results.get(tree)
        if outcomes is None:
            return None
        failed = [
            node
            for node, outcome in outcomes.items()
            if outcome.failed and not (node in expected and expected[node].failed)
        ]
        again = self._suite.runner.run(tree, Plan(list(map(family_of, failed)), tolerated=()))
        still = all(node in again.outcomes and again.outcomes[node].failed for node in failed)
        return Run(outcomes) if still else None

    def _settled(
        self, study: Study, expected: Outcomes, plan: Plan, selection: Selection, final: bool
    ) -> tuple[Run, Comparison]:
        """Runs a plan, and again if it ended early on a failure that turns out not to count."""
        trial, excused = study.trial, Excuses()
        while True:
            run = self._suite.run(trial.tree, plan, "whole" if plan.only is None else "scoped")
            found = compare(study, expected, run, selection)
            failed = set(found.regressed) - excused.flaky - excused.failing
            if len(found.regressed) == len(found.blockers) and self._doubt(
                failed, selection, final
            ):
                more = excuses(
                    self._suite.runner, trial.base, trial.tree, plan, failed, selection.direct
                )
                excused = Excuses(excused.flaky | more.flaky, excused.failing | more.failing)
                self._unreliable |= more.flaky | more.failing
            for node in excused.flaky & found.blockers.keys():
                del found.blockers[node]
                run.outcomes[node] = Outcome("passed", flaky=True)
            for node in excused.failing & found.blockers.keys():
                del found.blockers[node]
                found.known.append(node)
            if run.complete or found.blockers:
                return run, found
            stopped_on = [node for node, outcome in run.outcomes.items() if not outcome.passed]
            plan = replace(plan, tolerated=[*(plan.tolerated or ()), *excused.flaky, *stopped_on])

    def _doubt(self, failed: set[str], selection: Selection, final: bool) -> bool:
        """Whether failures are worth reruns.

        Between edits, a test that entered the changed code is believed at once, and questioned
        only if it fails a second time in a row.
        """
        self._times_failed = {node: self._times_failed.get(node, 0) + 1 for node in failed}
        if final or not self._has_judged:
            return bool(failed)
        believed = (
            family_of(node) in selection.direct and self._times_failed[node] != 2
            for node in failed - self._unreliable
        )
        return bool(failed) and not any(believed)

    def _verdict(
        self, study: Study, expected: Outcomes, run: Run, found: Comparison, whole: bool
    ) -> Verdict:
        outcomes, blockers = run.outcomes, found.blockers
        if run.complete:
            require_a_pass(study.trial.tree, expected, outcomes, final=whole)
        if expected and not any(one.passed for one in (*expected.values(), *outcomes.values())):
            blockers, found.known = {n: o for n, o in outcomes.items() if o.failed} | blockers, []
        explainer = Explainer(study.sides)
        return Verdict(
            whole=whole,
            ran=sum(one.passed or one.failed for one in (outcomes | blockers).values()),
            passed=sum(outcome.passed for outcome in outcomes.values()),
            failures=tuple(explainer.failure(node, one) for node, one in blockers.items()),
            known_failures=tuple(found.known),
            flaky=tuple(node for node, outcome in outcomes.items() if outcome.flaky),
            test_changes=tuple(dict.fromkeys([*study.test_changes, *found.given_up])),
            new_tests=found.new_tests,
            untested=() if blockers else self._untested(study),
        )

    def _untested(self, study: Study) -> tuple[str, ...]:
        test_map = self._suite.results.map
        masks = {
            change.name: test_map.mask([(change.path, change.after.qualname)])
            for change in study.steps[0].changes
            if change.after
            and change.kind is Kind.FUNCTION
            and not study.sides.is_test(change.path)
        }
        return tuple(
            name
            for name, mask in masks.items()
            if not mask & test_map.at_import and not test_map.entering(mask)
        )


_ALL = Selection(None)
_MAY_MAKE_TESTS = {
    (Kind.CONSTANT, Action.CHANGED),
    (Kind.CLASS, Action.CHANGED),
    (Kind.CLASS, Action.ADDED),
}


def _is_written(study: Study, node: str) -> bool:
    return family_of(node) in study.written


def _seconds(outcomes: Outcomes) -> float:
    return sum(outcome.seconds + _SECONDS_PER_TEST for outcome in outcomes.values())
