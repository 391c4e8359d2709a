"""Judges a tree: checks, then the tests that a change can affect, then the whole suite."""

from collections.abc import Iterable, Sequence

from stuart.events import Emit, ignore
from stuart.execution.executor import Executor
from stuart.gate.checks.findings import findings
from stuart.gate.comparison import Comparison, compare
from stuart.gate.failures import Explainer
from stuart.gate.health import require_a_pass
from stuart.gate.impact import TestImpact
from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import Outcomes, family_of, path_of
from stuart.gate.pytest.runner import Plan, Run
from stuart.gate.pytest.suite import Suite
from stuart.gate.selection.selector import EVERYTHING
from stuart.gate.session import Memory, TestSession
from stuart.gate.verdict import Candidate, Verdict
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.records.changes import Action
from stuart.records.model import Kind
from stuart.records.tree import Tree
from stuart.settings import Settings

_MAY_MAKE_TESTS = {
    (Kind.CONSTANT, Action.CHANGED),
    (Kind.CLASS, Action.CHANGED),
    (Kind.CLASS, Action.ADDED),
}


class Gate:
    """Starts nothing until it is asked. One caller at a time."""

    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        index: Index,
        executor: Executor,
        emit: Emit = ignore,
        *,
        mypy: bool = False,
    ) -> None:
        self._settings, self._index, self.mypy = settings, index, mypy
        self.executor = executor
        self._suite = Suite(layout, settings, self.executor, emit)
        self._test_files: TestFiles | None = None
        self._memory = Memory()

    def close(self) -> None:
        self._suite.runner.close()

    def judge(
        self,
        candidate: Candidate,
        *,
        whole: bool,
        stop_early: bool = False,
        commands: Sequence[str] = (),
    ) -> Verdict:
        """Raises StuartError if the environment is broken."""
        impact = self._impact(candidate)
        found = findings(
            self.executor,
            self._index,
            self._settings,
            candidate.base,
            candidate.tree,
            mypy=self.mypy,
            commands=tuple(commands),
        )
        if found:
            return Verdict(False, findings=tuple(found), test_changes=impact.test_changes)
        is_committed = candidate.other is None and not impact.changes
        if is_committed and not whole:
            return Verdict(False)
        scope = "whole" if is_committed else "baseline"
        expected = impact.expected(lambda tree: self._suite.baseline(tree, scope))
        if is_committed:
            compared = compare(impact, expected, Run(expected), EVERYTHING)
        else:
            session = TestSession(self._suite, self._index, self._memory, impact, expected)
            compared = session.hold(whole=whole, stop_early=stop_early)
        return self._verdict(impact, expected, compared, whole and compared.whole)

    def try_new_tests(self, candidate: Candidate) -> Verdict:
        """Runs only the new and changed tests, with no checks."""
        impact = self._impact(candidate)
        # A changed table of cases, or a new subclass, makes tests that no function shows.
        files = [
            change.path
            for change in impact.changes
            if impact.test_files.holds_tests(change.path) and change.after
            if (change.kind, change.action) in _MAY_MAKE_TESTS
            if not any(path_of(node) == change.path for node in impact.written)
        ]
        old = impact.expected(self._suite.baseline) if files else {}
        run = self._suite.run(candidate.tree, Plan([*impact.written, *files]), "scoped")
        new = {
            node: outcome
            for node, outcome in run.outcomes.items()
            if node not in old or family_of(node) in impact.written
        }
        return self._verdict(impact, {}, compare(impact, {}, Run(new), EVERYTHING), False)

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
        if self._test_files is None or self._test_files.tree is not tree:
            self._test_files = TestFiles(tree, self._index, self._settings.pytest_args)
        return self._test_files.is_test(path)

    def test_changes(self, candidate: Candidate) -> tuple[str, ...]:
        """The changes to existing tests and their settings, which a person must approve."""
        return self._impact(candidate).test_changes

    def _impact(self, candidate: Candidate) -> TestImpact:
        return TestImpact(candidate, self._index, self._settings.pytest_args)

    def _verdict(
        self, impact: TestImpact, expected: Outcomes, found: Comparison, whole: bool
    ) -> Verdict:
        outcomes, blockers = found.run.outcomes, found.blockers
        if found.run.complete:
            require_a_pass(impact.candidate.tree, expected, outcomes, final=whole)
        if expected and not any(one.passed for one in (*expected.values(), *outcomes.values())):
            blockers, found.known = {n: o for n, o in outcomes.items() if o.failed} | blockers, []
        explainer = Explainer(impact.test_files)
        return Verdict(
            whole=whole,
            ran=sum(one.passed or one.failed for one in (outcomes | blockers).values()),
            passed=sum(outcome.passed for outcome in outcomes.values()),
            failures=tuple(explainer.failure(node, one) for node, one in blockers.items()),
            known_failures=tuple(found.known),
            flaky=tuple(node for node, outcome in outcomes.items() if outcome.flaky),
            test_changes=tuple(dict.fromkeys([*impact.test_changes, *found.given_up])),
            new_tests=found.new_tests,
            untested=() if blockers else self._untested(impact),
            halted=not found.run.complete,
        )

    def _untested(self, impact: TestImpact) -> tuple[str, ...]:
        test_map = self._suite.results.map
        masks = {
            change.name: test_map.mask([(change.path, change.after.qualname)])
            for change in impact.steps[0].changes
            if change.after
            and change.kind is Kind.FUNCTION
            and not impact.test_files.is_test(change.path)
        }
        return tuple(
            name
            for name, mask in masks.items()
            if not mask & test_map.at_import and not test_map.entering(mask)
        )
