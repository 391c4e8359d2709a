"""Judges a tree: checks, then the tests that a change can affect, then the whole suite."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from stuart.events import Emit, ignore
from stuart.execution.executor import Executor
from stuart.gate.checks.commands import new_failures, required
from stuart.gate.checks.environment import environment_findings, has_environment
from stuart.gate.checks.imports import broken_imports
from stuart.gate.checks.source import SYNTAX, source_findings
from stuart.gate.checks.types import type_findings
from stuart.gate.judging.comparison import Comparison, compare
from stuart.gate.judging.failures import explain_failures, require_a_pass
from stuart.gate.judging.session import GateState, TestSession
from stuart.gate.protection.files import TestFiles
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcomes, RunResult, any_passed, family_of, path_of
from stuart.gate.pytest.suite import Suite
from stuart.gate.pytest.worker.protocol import RunPlan
from stuart.gate.selection.selector import EVERYTHING
from stuart.gate.sight.blind import Sight, left_out
from stuart.gate.verdict import Candidate, Finding, Verdict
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
    ) -> Verdict:
        """`whole` runs the whole suite, and `commands` must pass. Raises if no test can run."""
        impact = self._impact(candidate)
        if findings := self.check(candidate.base, candidate.tree, commands):
            return Verdict(False, findings=findings, test_changes=impact.test_changes)
        is_committed = candidate.other is None and not impact.changes
        if is_committed and not whole:
            return Verdict(False)
        scope = "whole" if is_committed else "baseline"
        expected = impact.expected(partial(self._baseline, scope=scope))
        if is_committed:
            compared = compare(impact, expected, RunResult(expected), EVERYTHING)
        else:
            session = TestSession(self._suite, self._index, self._state, impact, expected)
            compared = session.run(whole=whole, stop_early=stop_early)
        return self._verdict(impact, expected, compared, whole and compared.whole)

    def survey(self, tree: Tree) -> Verdict:
        """What the whole suite does on a committed tree, even if no test passes or can run.

        Nothing blocks: a test that does not pass is blind, skipped or a known failure.
        """
        impact, outcomes = self._impact(Candidate(tree, tree)), self._baseline(tree, "whole")
        compared = compare(impact, outcomes, RunResult(outcomes), EVERYTHING)
        verdict = self._summary(impact, outcomes, compared, whole=True)
        blind = {entry.test for entry in verdict.blind}
        honest = tuple(test for test in verdict.known_failures if test not in blind)
        return replace(verdict, known_failures=honest)

    def check(self, base: Tree, tree: Tree, commands: Sequence[str]) -> tuple[Finding, ...]:
        """The problems that `tree` has and `base` has not. `commands` must pass in any case."""
        found = source_findings(base, tree)
        if any(finding.check == SYNTAX for finding in found):
            return tuple(dict.fromkeys(found))
        found += broken_imports(self._index, base, tree)
        if unfit := environment_findings(self.executor, base, tree):
            return tuple(dict.fromkeys([*found, *unfit]))
        # Mypy would only repeat what has been found so far.
        if self.mypy and not found:
            found += type_findings(self.executor, self._settings, base, tree)
        for command in self._settings.checks:
            if command not in commands:
                found += new_failures(self.executor, self._settings, base, tree, command)
        for command in dict.fromkeys(commands):
            found += required(self.executor, self._settings, tree, command)
        return tuple(dict.fromkeys(found))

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
        old = impact.expected(self._baseline) if files else {}
        run = self._suite.run(candidate.tree, RunPlan([*impact.written, *files]), "scoped")
        new = {
            node: outcome
            for node, outcome in run.outcomes.items()
            if node not in old or family_of(node) in impact.written
        }
        return self._verdict(impact, {}, compare(impact, {}, RunResult(new), EVERYTHING), False)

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

    def _baseline(self, tree: Tree, scope: str = "baseline") -> Outcomes:
        """A base that cannot be built excuses no failure, so a draft can still mend it."""
        can_run = scope == "whole" or has_environment(self.executor, tree)
        return self._suite.baseline(tree, scope) if can_run else {}

    def _impact(self, candidate: Candidate) -> TestImpact:
        return TestImpact(candidate, self._index, self._settings)

    def _verdict(
        self, impact: TestImpact, expected: Outcomes, found: Comparison, whole: bool
    ) -> Verdict:
        outcomes = found.run.outcomes
        if expected and not any_passed(expected, outcomes):
            failed = {node: outcome for node, outcome in outcomes.items() if outcome.failed}
            found.blockers, found.known = failed | found.blockers, []
        verdict = self._summary(impact, expected, found, whole)
        if found.run.complete:
            require_a_pass(expected, outcomes, verdict.blind, final=whole)
        return verdict

    def _summary(
        self, impact: TestImpact, expected: Outcomes, found: Comparison, whole: bool
    ) -> Verdict:
        tree, outcomes, blockers = impact.candidate.tree, found.run.outcomes, found.blockers
        blind = self._sight.blind(tree, expected, outcomes, found.known)
        unseen = left_out(tree, outcomes) if whole and found.run.complete else ()
        if not outcomes and not expected:
            blind, unseen = self._sight.never_ran(tree, unseen), ()
        return Verdict(
            whole=whole,
            ran=sum(outcome.passed or outcome.failed for outcome in (outcomes | blockers).values()),
            passed=sum(outcome.passed for outcome in outcomes.values()),
            failures=tuple(explain_failures(impact.test_files, blockers)),
            known_failures=tuple(found.known),
            flaky=tuple(node for node, outcome in outcomes.items() if outcome.flaky),
            test_changes=tuple(dict.fromkeys([*impact.test_changes, *found.given_up])),
            new_tests=found.new_tests,
            untested=() if blockers else self._untested(impact),
            halted=not found.run.complete,
            skipped=sum(outcome.status == "skipped" for outcome in outcomes.values()),
            blind=blind,
            left_out=unseen,
        )

    def _untested(self, impact: TestImpact) -> tuple[str, ...]:
        test_map, untested = self._suite.cache_for(impact.candidate.tree).map, []
        for change in impact.diffs[0].changes:
            is_code = change.kind is Kind.FUNCTION and not impact.test_files.is_test(change.path)
            if is_code and change.after:
                mask = test_map.mask([(change.path, change.after.qualname)])
                if not mask & test_map.at_import and not test_map.entering(mask):
                    untested.append(change.name)
        return tuple(dict.fromkeys(untested))
