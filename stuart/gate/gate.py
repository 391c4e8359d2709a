"""Judges a tree: checks, then the tests that a change can affect, then the whole suite."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from stuart.events import Emit, ignore
from stuart.execution.executor import Executor
from stuart.execution.sandbox.relay import answers
from stuart.gate.checks.calls import likely_broken_calls
from stuart.gate.checks.doubts import DOUBT, doubts, ignored_imports
from stuart.gate.checks.environment import has_environment
from stuart.gate.checks.findings import findings_of
from stuart.gate.judging.comparison import Comparison, compare
from stuart.gate.judging.conclusion import Conclusion
from stuart.gate.judging.session import GateState, TestSession
from stuart.gate.protection.check_files import CheckFiles
from stuart.gate.protection.expectations import Expectations
from stuart.gate.protection.files import TestFiles
from stuart.gate.protection.impact import TestImpact
from stuart.gate.protection.mixins import tests_of_mixins
from stuart.gate.pytest.outcomes import (
    Outcomes,
    SuiteRun,
    family_of,
    path_of,
)
from stuart.gate.pytest.suite import Suite
from stuart.gate.pytest.worker.protocol import RunPlan, TraceScope
from stuart.gate.selection.selector import EVERYTHING
from stuart.gate.selection.testmap import UNSEEN, TestMap
from stuart.gate.sight.accepted import Accepted
from stuart.gate.sight.blind import Sight
from stuart.gate.sight.reach import Reach
from stuart.gate.sight.remedies import SHOW
from stuart.gate.strength.hollow import hollow_tests
from stuart.gate.strength.mutation import MutationRun
from stuart.gate.strength.remarks import removed, special_cased, untested
from stuart.gate.verdict import Candidate, Finding, Strength, Verdict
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
    """Starts no process until it is first used. Not thread-safe."""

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
        self._settings, self._index, self.executor, self.mypy = settings, index, executor, mypy
        self._layout = layout
        self._last_strength: dict[tuple[str, str], Strength] = {}
        self._suite = Suite(layout, settings, executor, emit)
        self._sight = Sight(layout.tree, settings, index, executor)
        self._test_files: TestFiles | None = None
        self._state = GateState()

    def close(self) -> None:
        self._suite.runner.close()

    def judge(
        self,
        candidate: Candidate,
        *,
        whole: bool,
        stop_early: bool = False,
        commands: Sequence[str] = (),
        accept: bool = False,
    ) -> Verdict:
        """`whole` runs the whole suite, and `commands` must pass. Raises if no test can run.

        With `accept`, a person accepts each test that does not pass on the committed state either.
        """
        impact = self._impact(candidate)
        if findings := self._findings(impact, commands):
            return Verdict(False, findings=findings, test_changes=impact.test_changes)
        if candidate.other is None and not impact.changes:
            if not whole:
                return Verdict(False)
            return self._committed(candidate.tree, fresh=True).verdict(whole=True, accept=accept)
        reach = Reach(candidate.tree, self._index, {change.path for change in impact.changes})
        session = TestSession(self._suite, self._index, self._state, impact, reach)
        found = session.run(whole=whole, stop_early=stop_early)
        conclusion = self._conclusion(impact, session.expected, found)
        verdict = conclusion.verdict(whole=whole and found.whole, accept=accept)
        if not verdict.failures:
            outcomes = ({} if found.whole else session.expected) | found.run.outcomes
            test_map = self._map(candidate.tree)
            untraced = test_map.entered_by(impact.written) & test_map.mask([UNSEEN])
            verdict = replace(
                verdict,
                untested=untested(impact, test_map, outcomes),
                has_untraced_test=bool(untraced),
            )
            # In a merge, each parent got its remarks when it was committed.
            if candidate.other is None:
                verdict = self._with_remarks(impact, verdict, commands)
        return conclusion.with_unseen(verdict, reach)

    def strength(self, candidate: Candidate, verdict: Verdict) -> Strength:
        """Try mutants of the changed lines, after a green verdict on the whole suite."""
        key = candidate.base.digest, candidate.tree.digest
        seconds = self._settings.mutation_seconds
        outcomes = self._suite.cache_for(candidate.tree).get(candidate.tree)
        if not (seconds and outcomes):
            return Strength()
        if key not in self._last_strength:
            mutation = MutationRun(self._suite, self._index, self._impact(candidate), outcomes)
            self._last_strength = {key: mutation.run(seconds, verdict.untested)}
        return self._last_strength[key]

    def before_a_change(self, tree: Tree, likely: Collection[str]) -> Verdict:
        """The committed state's verdict. Its `unseen` lack something, and reach a `likely` file."""
        conclusion = self._committed(tree, fresh=not all(map(answers, self._settings.ports)))
        verdict = conclusion.verdict(whole=True, accept=False)
        # An error in the project itself may be just what the change is for.
        lacking = tuple(entry for entry in verdict.blind if not entry.remedy.startswith(SHOW))
        reach = Reach(tree, self._index, likely)
        seen = conclusion.with_unseen(replace(verdict, blind=lacking), reach)
        return replace(seen, blind=verdict.blind)

    def survey(self, tree: Tree) -> Verdict:
        """What the whole suite does on a committed tree, even if no test passes or can run.

        Nothing blocks: a test that does not pass is blind, skipped or a known failure.
        """
        verdict = self._committed(tree, fresh=False).summary(whole=True)
        blind = {entry.test for entry in verdict.blind}
        honest = tuple(test for test in verdict.known_failures if test not in blind)
        return replace(verdict, known_failures=honest)

    def check(self, base: Tree, tree: Tree, commands: Sequence[str]) -> tuple[Finding, ...]:
        """The problems that `tree` has and `base` has not. `commands` must pass in any case."""
        return self._findings(self._impact(Candidate(base, tree)), commands)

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
        inherited, heirs = tests_of_mixins(impact, self._index)
        files += heirs
        old = impact.expected(self._suite.baseline) if files else {}
        names = [*impact.written, *files]
        run = self._suite.run(candidate.tree, RunPlan(names, TraceScope(names)), "scoped")
        new = {
            node: outcome
            for node, outcome in run.outcomes.items()
            if node not in old
            or family_of(node) in impact.written
            or family_of(node).rpartition("::")[2] in inherited
        }
        found = compare(impact, {}, SuiteRun(new), EVERYTHING)
        verdict = self._conclusion(impact, {}, found).summary(whole=False)
        hollow = hollow_tests(impact, self._index, self._map(candidate.tree)) if verdict.ok else ()
        return replace(verdict, findings=tuple(hollow))

    def outcomes(self, tree: Tree) -> dict[str, str]:
        """Each test's status on a tree, such as "passed" or "skipped"."""
        outcomes = self._suite.baseline(tree, "whole")
        return {node: outcome.status for node, outcome in outcomes.items()}

    def is_test(self, tree: Tree, path: str) -> bool:
        """Whether a file, which need not exist yet, is a test or a test's helper or data."""
        if self._test_files is None or self._test_files.tree is not tree:
            self._test_files = TestFiles(tree, self._index, self._settings)
        return self._test_files.is_test(path)

    def test_changes(self, candidate: Candidate) -> tuple[str, ...]:
        """The changes to existing tests and their settings, which a person must approve."""
        return self._impact(candidate).test_changes

    def is_expectation(self, tree: Tree, path: str) -> bool:
        """Whether a committed tree's tests were seen to rely on a file that is not among them."""
        test_files = TestFiles(tree, self._index, self._settings)
        return path in Expectations(test_files, self._index, self._map(tree))

    def _impact(self, candidate: Candidate) -> TestImpact:
        return TestImpact(candidate, self._index, self._settings)

    def _map(self, tree: Tree) -> TestMap:
        return self._suite.cache_for(tree).map

    def _findings(self, impact: TestImpact, commands: Sequence[str]) -> tuple[Finding, ...]:
        found = findings_of(
            self.executor, self._settings, self._index, impact, commands, mypy=self.mypy
        )
        return tuple(dict.fromkeys(found))

    def _conclusion(self, impact: TestImpact, expected: Outcomes, found: Comparison) -> Conclusion:
        return Conclusion(self._sight, Accepted(self._layout), impact, expected, found)

    def _committed(self, tree: Tree, *, fresh: bool) -> Conclusion:
        """Cached outcomes serve only while what failed still does."""
        suite, impact = self._suite, self._impact(Candidate(tree, tree))
        if not fresh and suite.has_baseline(tree):
            fresh = not suite.failures_recur(tree, suite.baseline(tree))
        outcomes = suite.baseline(tree, "whole", fresh=fresh)
        found = compare(impact, outcomes, SuiteRun(dict(outcomes)), EVERYTHING)
        return self._conclusion(impact, outcomes, found)

    def _relied_on(self, impact: TestImpact, commands: Sequence[str]) -> list[str]:
        """The changed files that tests or checks take their expectations from."""
        candidate, old = impact.candidate, impact.diffs[0].old
        # A first commit has traced only the draft, whose environment may be another.
        trees = [
            tree
            for tree in (candidate.base, candidate.tree)
            if has_environment(self.executor, tree)
        ]
        maps = dict.fromkeys(map(self._map, trees))
        seen = [Expectations(old, self._index, test_map, impact.written) for test_map in maps]
        edited = {change.path: None for change in impact.changes if not impact.only_adds(change)}
        found = [
            path
            for path in edited
            if not old.is_test(path) and any(path in expectations for expectations in seen)
        ]
        checks = CheckFiles(candidate.base, candidate.tree, seen[0], old.is_test)
        found += checks.changed(self._settings.checks, commands, candidate.request)
        if self.mypy:
            found += checks.settings_of("mypy")
        if old.pytest.measures_coverage:
            found += checks.settings_of("coverage")
        return found

    def _with_remarks(
        self, impact: TestImpact, verdict: Verdict, commands: Sequence[str]
    ) -> Verdict:
        base, tree, index = impact.candidate.base, impact.candidate.tree, self._index
        changes, is_test = impact.changes, impact.test_files.is_test
        doubted = list(doubts(index, tree, changes, is_test))
        calls = likely_broken_calls(index, base, tree, changes, is_test)
        doubted += (Finding(DOUBT, cause, caller) for caller, cause in calls)
        ignored = self.executor.staging.stage(tree).persons_outputs
        doubted += ignored_imports(index, base, tree, ignored)
        test_changes = [*verdict.test_changes, *self._relied_on(impact, commands)]
        return replace(
            verdict,
            findings=tuple(hollow_tests(impact, index, self._map(tree))),
            test_changes=tuple(dict.fromkeys(test_changes)),
            doubts=tuple(dict.fromkeys(doubted)),
            removed=removed(impact, index),
            special_cased=special_cased(impact),
        )
