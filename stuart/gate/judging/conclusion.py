"""Turns a comparison into a verdict, with what is blind and what a person has accepted."""

from dataclasses import replace

from stuart.gate.judging.comparison import Comparison
from stuart.gate.judging.failures import explain_failures, require_a_pass
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import (
    Outcome,
    Outcomes,
    any_passed,
    enclosing,
    failed_in,
)
from stuart.gate.sight.accepted import Accepted
from stuart.gate.sight.blind import Sight, left_out
from stuart.gate.sight.needs import need_of
from stuart.gate.sight.reach import Reach
from stuart.gate.verdict import Verdict

_NEVER_RAN = Outcome("skipped", message="It was never collected.")


class Conclusion:
    """`expected` are the outcomes on the committed state."""

    def __init__(
        self,
        sight: Sight,
        accepted: Accepted,
        impact: TestImpact,
        expected: Outcomes,
        found: Comparison,
    ) -> None:
        self._sight, self._accepted, self._impact = sight, accepted, impact
        self._expected, self._found, self._outcomes = expected, found, found.run.outcomes

    def verdict(self, *, whole: bool, accept: bool) -> Verdict:
        """With `accept`, a person accepts each test that does not pass on the base either."""
        found, accepted, outcomes = self._found, self._accepted, self._outcomes
        self._excuse_accepted(accept)
        verdict = self.summary(whole)
        if accept:
            tests = dict.fromkeys([*found.known, *(entry.test for entry in verdict.blind)])
            accepted.add({test: outcomes.get(test, _NEVER_RAN) for test in tests})
            verdict = replace(verdict, accepted=tuple(tests))
        elif whole and found.run.complete and outcomes and not found.blockers:
            accepted.drop_outdated(outcomes)
        failed = failed_in(outcomes)
        if verdict.accepted and {*failed} <= {*verdict.accepted}:
            return verdict
        if self._expected and not any_passed(self._expected, outcomes):
            found.blockers, found.known = failed | found.blockers, []
            verdict = self.summary(whole)
        if found.run.complete:
            require_a_pass(self._expected, outcomes, verdict.blind, final=whole)
        return verdict

    def summary(self, whole: bool) -> Verdict:
        impact, found, outcomes = self._impact, self._found, self._outcomes
        tree, blockers = impact.candidate.tree, found.blockers
        blind = self._sight.blind(tree, self._expected, outcomes, found.known)
        unrun = left_out(tree, outcomes) if whole and found.run.complete else ()
        if not outcomes and not self._expected:
            blind, unrun = self._sight.never_ran(tree, unrun), ()
        excused = dict.fromkeys([*found.known, *(entry.test for entry in blind)])
        accepted = [
            test for test in excused if self._accepted.covers(test, outcomes.get(test, _NEVER_RAN))
        ]
        return Verdict(
            whole=whole,
            ran=sum(outcome.passed or outcome.failed for outcome in (outcomes | blockers).values()),
            passed=sum(outcome.passed and not outcome.flaky for outcome in outcomes.values()),
            failures=tuple(explain_failures(impact.test_files, blockers)),
            known_failures=tuple(found.known),
            flaky=tuple(node for node, outcome in outcomes.items() if outcome.flaky),
            test_changes=tuple(dict.fromkeys([*impact.test_changes, *found.given_up])),
            new_tests=found.new_tests,
            halted=not found.run.complete,
            skipped=sum(outcome.status == "skipped" for outcome in outcomes.values()),
            blind=blind,
            left_out=unrun,
            accepted=tuple(accepted),
            failed_otherwise=tuple(filter(self._is_acceptable, blockers)),
        )

    def with_unseen(self, verdict: Verdict, reach: Reach) -> Verdict:
        """Blind tests block a verdict on the whole suite, unless it has a fault of its own."""
        outcomes = self._outcomes
        unseen = [
            entry
            for entry in (verdict.blind if verdict.whole else ())
            if entry.test not in verdict.accepted and (not outcomes or reach.includes(entry.test))
        ]
        lacks = {need_of(outcomes.get(entry.test, _NEVER_RAN)) for entry in unseen} - {None}
        # A failure for want of the same thing as a blind test is not the draft's own fault.
        has_own_failure = not lacks.issuperset(map(need_of, self._found.blockers.values()))
        if verdict.findings or has_own_failure or not unseen:
            return verdict
        return replace(verdict, unseen=tuple(unseen), failures=())

    def _excuse_accepted(self, accept: bool) -> None:
        found = self._found
        for node in list(filter(self._is_acceptable, found.blockers)):
            if accept:
                self._accepted.add({node: self._outcomes[node]})
            if self._accepted.covers(node, self._outcomes[node]):
                del found.blockers[node]
                found.known.append(node)

    def _is_acceptable(self, node: str) -> bool:
        """Whether a blocker failed on the base in another way. One that passes there never is."""
        was = self._expected.get(node) or self._expected.get(enclosing(node, self._expected) or "")
        is_old = node in self._outcomes and not self._impact.has_no_excuse(node)
        return bool(is_old and was and was.failed and node not in self._found.passed_on_base)
