"""What the text of a candidate says about its tests, before any is run."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from stuart.gate.protection.changes import Protected, protected_changes
from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import Outcomes, family_of, node_of, path_of
from stuart.gate.verdict import Candidate
from stuart.index.index import Index
from stuart.records.changes import Action, Change, fingerprint, record_changes
from stuart.records.tree import Tree


class Step:
    """The way from one tree to another."""

    def __init__(self, old: TestFiles, new: TestFiles, candidate: Candidate) -> None:
        self.old, self.new, self._trial = old, new, candidate

    @cached_property
    def changes(self) -> list[Change]:
        return record_changes(self.old.tree, self.new.tree, self._trial.renames)

    @cached_property
    def protected(self) -> list[Protected]:
        renames, mechanical = self._trial.renames, self._trial.mechanical
        return protected_changes(self.old, self.new, self.changes, renames, mechanical)

    @cached_property
    def written(self) -> dict[str, Action]:
        """The test functions that were added or edited, by node id."""
        written = {}
        for change in self.changes:
            record = change.after
            if not record or not self.new.holds_tests(change.path):
                continue
            module = self.new.tree.module(change.path)
            is_edit = fingerprint(change.path, record) not in self._trial.mechanical
            if module and is_edit and self.new.is_test_function(module, record):
                written[node_of(change.path, record.qualname)] = change.action
        return written

    def carried(self, outcomes: Outcomes) -> Outcomes:
        """The old tree's outcomes, under the ids that renames and moves give them."""
        moves = dict(self._moves())
        if not moves:
            return outcomes
        carried = {}
        for node, outcome in outcomes.items():
            name = family_of(node)
            while name and name not in moves:
                name = name.rpartition("::")[0]
            if name:
                carried[moves[name] + node[len(name) :]] = outcome
            elif not _is_example_of(node, moves):
                carried[node] = outcome
        return carried

    def _moves(self) -> Iterator[tuple[str, str]]:
        for change in self.changes:
            origin = self.old.tree.find(change.old_name) if change.old_name else None
            if origin and change.before and change.after:
                old, new = change.before.qualname, change.after.qualname
                yield node_of(origin.path, old), node_of(change.path, new)


def _is_example_of(node: str, moves: dict[str, str]) -> bool:
    """A doctest is named after its module, as pytest imported it, and then its record."""
    parts = node.partition("::")[2].split(".")
    tails = (".".join(parts[start:]) for start in range(1, len(parts)))
    return any(node_of(path_of(node), tail) in moves for tail in tails)


class TestImpact:
    """A draft is one step from its base. A merge is one from each parent."""

    def __init__(self, candidate: Candidate, index: Index, arguments: Sequence[str]) -> None:
        self.candidate = candidate
        self.test_files = TestFiles(candidate.tree, index, arguments)
        parents = [candidate.base] if candidate.other is None else [candidate.base, candidate.other]
        self.steps = [
            Step(TestFiles(one, index, arguments), self.test_files, candidate) for one in parents
        ]
        self._histories: list[Step] = []
        if candidate.other is not None:
            ancestor = TestFiles(candidate.ancestor or Tree.of(), index, arguments)
            self._histories = [Step(ancestor, step.old, candidate) for step in self.steps]

    @cached_property
    def changes(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]

    @cached_property
    def protected(self) -> list[Protected]:
        """What needs approval: in a merge, only what neither parent did."""
        if not self._histories:
            return self.steps[0].protected
        found = []
        for step, opposite, history in zip(
            self.steps, self.steps[::-1], self._histories[::-1], strict=True
        ):
            done = {one.name for one in history.protected}
            differs = {change.name for change in opposite.changes} | {
                one.name for one in opposite.protected
            }
            inherited = {change.name for change in history.changes} - differs
            found += [one for one in step.protected if one.name not in done | inherited]
        return list(dict.fromkeys(found))

    @property
    def test_changes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one.name for one in self.protected))

    @cached_property
    def written(self) -> dict[str, Action]:
        """The tests that no parent has in this form. They must be collected, and pass."""
        first, last = self.steps[0], self.steps[-1]
        return {node: action for node, action in first.written.items() if node in last.written}

    def expected(self, outcomes_of: Callable[[Tree], Outcomes]) -> Outcomes:
        """A test must pass if it passed on either parent, unless a parent changed or removed it."""
        parents = [step.carried(outcomes_of(step.old.tree)) for step in self.steps]
        if not self._histories:
            return parents[0]
        expected = parents[1] | parents[0]
        for own, opposite, history in zip(
            parents, parents[::-1], self._histories[::-1], strict=True
        ):
            for node, outcome in own.items():
                there = opposite.get(node)
                if not outcome.passed or (there and there.passed):
                    continue
                edited = family_of(node) in history.written
                reached = any(one.reaches(node) for one in history.protected)
                if there and (edited or (reached and not there.failed)):
                    expected[node] = there
                elif not there and reached and node in outcomes_of(history.old.tree):
                    del expected[node]
                else:
                    expected[node] = outcome
        return expected
