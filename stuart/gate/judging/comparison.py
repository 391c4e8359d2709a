"""Compares each test's outcome on the candidate with its outcome on the committed state."""

from collections import defaultdict
from dataclasses import dataclass, field

from stuart.gate.judging.likeness import Likeness
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import (
    EXIT,
    Outcome,
    Outcomes,
    SuiteRun,
    enclosing,
    failed_in,
    family_of,
    path_of,
)
from stuart.gate.selection.selector import SelectedTests
from stuart.records.changes import Action

_NOT_COLLECTED = (
    "pytest did not collect this test. Put it beside the existing tests, named and marked as "
    "they are."
)


@dataclass
class Comparison:
    """`blockers` make the candidate red; those in `regressed` are unchanged tests that fail anew.

    `known` failed before too, in the same way. `given_up` no longer run, because of a protected
    change elsewhere. `passed_on_base` did so in a rerun, whatever the baseline says.
    """

    run: SuiteRun
    whole: bool
    blockers: Outcomes = field(default_factory=dict)
    regressed: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)
    new_tests: dict[str, bool] = field(default_factory=dict)
    passed_on_base: set[str] = field(default_factory=set)


def compare(
    impact: TestImpact, expected: Outcomes, run: SuiteRun, selection: SelectedTests
) -> Comparison:
    result = Comparison(run, selection.names is None)
    selected = _with_current_ids(selection.within(expected), run)
    likeness = Likeness(impact)
    passing = {family_of(node) for node, now in run.outcomes.items() if now.passed}
    for node, now in run.outcomes.items():
        is_written = family_of(node) in impact.written
        was = selected.get(node) or expected.get(node)
        if was is None and not is_written and (holder := enclosing(node, expected)):
            was = expected[holder]
        if "::" in node and (is_written or was is None):
            result.new_tests[node] = now.passed
        is_old = not impact.has_no_excuse(node)
        is_same = now.failed and was and is_old and likeness.is_same(node, [was], now)
        if is_same or (node == EXIT and failed_in(expected)):
            result.known.append(node)
            run.outcomes[node] = now._replace(lapsed=bool(was and was.lapsed))
        elif now.failed:
            result.blockers[node] = now
            if was and is_old and (was.passed or was.failed) and not now.stopped:
                result.regressed.append(node)
        elif not now.passed and was and was.passed:
            _record_lost_test(impact, result, node, f"{now.status}: {now.message}")
        elif not now.passed and impact.must_pass(node):
            message = f"This test was asked to pass, but is {now.status}: {now.message}"
            result.blockers[node] = Outcome("failed", message=message)
        elif not now.passed and is_written and was is None and family_of(node) not in passing:
            message = f"A new test must pass, but this is {now.status}: {now.message}"
            result.blockers[node] = Outcome("failed", message=message)
    for node in _uncollected(impact, expected, run):
        result.new_tests[node] = False
        holder = enclosing(node, run.outcomes)
        if holder and run.outcomes[holder].failed:
            result.blockers[holder] = run.outcomes[holder]
        elif run.complete:
            skipped = f"A new test must pass: {run.outcomes[holder].message}" if holder else ""
            result.blockers[node] = Outcome("failed", message=skipped or _NOT_COLLECTED)
    for node, was in selected.items() if run.complete else ():
        if was.passed and node not in run.outcomes:
            holder = enclosing(node, run.outcomes)
            if holder and run.outcomes[holder].failed:
                result.blockers[holder] = run.outcomes[holder]
            else:
                why = f"skipped: {run.outcomes[holder].message}" if holder else "not collected"
                _record_lost_test(impact, result, node, why)
    result.known = [node for node in result.known if node not in result.blockers]
    return result


def _record_lost_test(impact: TestImpact, result: Comparison, node: str, state: str) -> None:
    """A test that passed no longer runs. That blocks, unless a protected change explains it."""
    if not any(change.reaches(node) for change in impact.protected):
        result.blockers[node] = Outcome("failed", message=f"It passed before, and is now {state}")
    elif not _is_in_test_changes(impact, node):
        result.given_up.append(family_of(node))


def _is_in_test_changes(impact: TestImpact, node: str) -> bool:
    path, _, name = family_of(node).partition("::")
    names = {diff.old.tree.name_of(path, name.replace("::", ".")) for diff in impact.diffs}
    return not name.replace("::", "").isidentifier() or not names.isdisjoint(impact.test_changes)


def _uncollected(impact: TestImpact, expected: Outcomes, run: SuiteRun) -> list[str]:
    if not impact.written:
        return []
    families = set(map(family_of, run.outcomes))
    methods = {family.rpartition("::")[2] for family in families if family.count("::") > 1}
    had_tests = set(map(path_of, expected))
    missing = []
    for node, action in impact.written.items():
        path = path_of(node)
        # A base class's tests run under the names of its subclasses.
        if node in families or (node.count("::") > 1 and node.rpartition("::")[2] in methods):
            continue
        should_collect = action is Action.ADDED and (
            path in had_tests or path not in impact.candidate.base
        )
        if (should_collect and run.complete) or enclosing(node, run.outcomes):
            missing.append(node)
    return missing


def _with_current_ids(selected: Outcomes, run: SuiteRun) -> Outcomes:
    """A parametrised case's id can differ on each run, so unmatched ids are paired in order."""
    fresh = defaultdict(list)
    for node in run.outcomes:
        if node not in selected:
            fresh[family_of(node)].append(node)
    if not fresh:
        return selected
    aligned = {}
    for node, outcome in selected.items():
        others = fresh[family_of(node)] if node not in run.outcomes else None
        aligned[others.pop(0) if others else node] = outcome
    return aligned
