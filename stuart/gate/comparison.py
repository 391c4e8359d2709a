"""Sets each test's outcome beside what it was on the committed state."""

from collections import defaultdict
from dataclasses import dataclass, field

from stuart.gate.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcome, Outcomes, enclosing, family_of, path_of
from stuart.gate.pytest.runner import Run
from stuart.gate.selection.selector import Selection
from stuart.records.changes import Action

_NOT_COLLECTED = (
    "pytest did not collect this test. Put it beside the existing tests, named and marked as "
    "they are."
)


@dataclass
class Comparison:
    """`regressed` are the blockers that ran and failed though they are unchanged and had passed.

    `given_up` are tests that no longer run, because of a protected change elsewhere.
    """

    run: Run
    whole: bool
    blockers: Outcomes = field(default_factory=dict)
    regressed: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)
    new_tests: dict[str, bool] = field(default_factory=dict)


def compare(impact: TestImpact, expected: Outcomes, run: Run, selection: Selection) -> Comparison:
    found = Comparison(run, selection.names is None)
    due = _realigned(selection.within(expected), run)
    for node, now in run.outcomes.items():
        is_written = family_of(node) in impact.written
        was = due.get(node) or expected.get(node)
        if was is None and not is_written and (holder := enclosing(node, expected)):
            was = expected[holder]
        if "::" in node and (is_written or was is None):
            found.new_tests[node] = now.passed
        if now.failed and was and was.failed and not is_written:
            found.known.append(node)
        elif now.failed:
            found.blockers[node] = now
            if was and was.passed and not is_written and not now.stopped:
                found.regressed.append(node)
        elif not now.passed and was and was.passed:
            _lose(impact, found, node, f"It passed before, and is now {now.status}: {now.message}")
        elif not now.passed and is_written and was is None:
            message = f"A new test must pass, but this is {now.status}: {now.message}"
            found.blockers[node] = Outcome("failed", message=message)
    for node in _uncollected(impact, expected, run):
        found.new_tests[node] = False
        _miss(found, node, run, _NOT_COLLECTED)
    for node, was in due.items() if run.complete else ():
        if was.passed and node not in run.outcomes:
            holder = enclosing(node, run.outcomes)
            if holder and run.outcomes[holder].failed:
                _miss(found, node, run, "")
            else:
                why = f"skipped: {run.outcomes[holder].message}" if holder else "not collected"
                _lose(impact, found, node, f"It passed before, and is now {why}")
    found.known = [node for node in found.known if node not in found.blockers]
    return found


def _lose(impact: TestImpact, found: Comparison, node: str, message: str) -> None:
    reaches = {one.reach for one in impact.protected if one.reaches(node)}
    if not reaches:
        found.blockers[node] = Outcome("failed", message=message)
    elif not _is_listed(impact, node):
        found.given_up.append(family_of(node))


def _is_listed(impact: TestImpact, node: str) -> bool:
    path, _, name = family_of(node).partition("::")
    names = (step.old.tree.name_of(path, name.replace("::", ".")) for step in impact.steps)
    return not name.replace("::", "").isidentifier() or any(n in impact.test_changes for n in names)


def _miss(found: Comparison, node: str, run: Run, otherwise: str) -> None:
    """A test did not run: blame the file or session that failed, or else the test."""
    holder = enclosing(node, run.outcomes)
    if holder and run.outcomes[holder].failed:
        found.blockers[holder] = run.outcomes[holder]
    elif run.complete:
        skipped = f"A new test must pass: {run.outcomes[holder].message}" if holder else ""
        found.blockers[node] = Outcome("failed", message=skipped or otherwise)


def _uncollected(impact: TestImpact, expected: Outcomes, run: Run) -> list[str]:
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
        if not run.complete and not enclosing(node, run.outcomes):
            continue
        is_due = action is Action.ADDED and (path in had_tests or path not in impact.candidate.base)
        if is_due or enclosing(node, run.outcomes):
            missing.append(node)
    return missing


def _realigned(due: Outcomes, run: Run) -> Outcomes:
    """Parameters can give a case another id on each run. Such cases pair up in order."""
    fresh = defaultdict(list)
    for node in run.outcomes:
        if node not in due:
            fresh[family_of(node)].append(node)
    if not fresh:
        return due
    aligned = {}
    for node, outcome in due.items():
        others = fresh[family_of(node)] if node not in run.outcomes else None
        aligned[others.pop(0) if others else node] = outcome
    return aligned
