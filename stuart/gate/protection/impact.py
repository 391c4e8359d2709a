"""Which tests a candidate adds, edits or needs approval for, judged from its source alone."""

from collections.abc import Callable
from functools import cached_property

from stuart.gate.protection.changes import Protected, protected_changes
from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import Outcomes, family_of, node_of, path_of
from stuart.gate.verdict import Candidate
from stuart.index.index import Index
from stuart.records.changes import Action, Change, record_changes
from stuart.records.tree import Tree
from stuart.settings import Settings


class TreeDiff:
    """The differences between two trees, as they concern the tests."""

    def __init__(self, old: TestFiles, new: TestFiles, candidate: Candidate) -> None:
        self.old, self.new, self._candidate = old, new, candidate

    @cached_property
    def changes(self) -> list[Change]:
        return record_changes(self.old.tree, self.new.tree, self._candidate.renames)

    @cached_property
    def protected(self) -> list[Protected]:
        return protected_changes(self.old, self.new, self.changes, self._candidate)

    @cached_property
    def written(self) -> dict[str, Action]:
        """The test functions that were added or edited, by node id."""
        written = {}
        for change in self.changes:
            record = change.after
            if not record or not self.new.holds_tests(change.path):
                continue
            module = self.new.tree.module(change.path)
            is_edit = not self._candidate.is_mechanical(change)
            if module and is_edit and self.new.is_test_function(module, record):
                written[node_of(change.path, record.qualname)] = change.action
        return written

    @cached_property
    def moves(self) -> dict[str, str]:
        """The new id of each renamed or moved record, by its old one."""
        moves = {}
        for change in self.changes:
            origin = self.old.tree.find(change.old_name) if change.old_name else None
            if origin and change.before and change.after:
                old, new = change.before.qualname, change.after.qualname
                moves[node_of(origin.path, old)] = node_of(change.path, new)
        return moves

    def renamed(self, outcomes: Outcomes) -> Outcomes:
        """The old tree's outcomes, under the ids that the tests have after renames and moves."""
        if not (moves := self.moves):
            return outcomes
        renamed = {}
        for node, outcome in outcomes.items():
            name = family_of(node)
            while name and name not in moves:
                name = name.rpartition("::")[0]
            if name:
                renamed[moves[name] + node[len(name) :]] = outcome
            elif not _is_example_of(node, moves):
                renamed[node] = outcome
        return renamed


def _is_example_of(node: str, moves: dict[str, str]) -> bool:
    """Whether `node` is a moved record's doctest, whose id is `path::module.record`."""
    parts = node.partition("::")[2].split(".")
    tails = (".".join(parts[start:]) for start in range(1, len(parts)))
    return any(node_of(path_of(node), tail) in moves for tail in tails)


class TestImpact:
    """A draft has one diff, from its base. A merge has one from each parent."""

    __test__ = False

    def __init__(self, candidate: Candidate, index: Index, settings: Settings) -> None:
        self.candidate = candidate
        self.test_files = TestFiles(candidate.tree, index, settings)
        parents = [candidate.base] if candidate.other is None else [candidate.base, candidate.other]
        olds = [TestFiles(parent, index, settings) for parent in parents]
        self.diffs = [TreeDiff(old, self.test_files, candidate) for old in olds]
        self._since_ancestor: list[TreeDiff] = []
        if candidate.other is not None:
            ancestor = TestFiles(candidate.ancestor or Tree.of(), index, settings)
            self._since_ancestor = [TreeDiff(ancestor, old, candidate) for old in olds]

    @cached_property
    def changes(self) -> list[Change]:
        return [change for diff in self.diffs for change in diff.changes]

    @cached_property
    def protected(self) -> list[Protected]:
        """What needs approval: in a merge, only what neither parent did."""
        if not self._since_ancestor:
            return self.diffs[0].protected
        found = []
        for side, diff in enumerate(self.diffs):
            opposite, history = self.diffs[1 - side], self._since_ancestor[1 - side]
            done = {change.name for change in history.protected}
            differs = {change.name for change in opposite.changes}
            differs |= {change.name for change in opposite.protected}
            inherited = {change.name for change in history.changes} - differs
            found += [change for change in diff.protected if change.name not in done | inherited]
        return list(dict.fromkeys(found))

    @property
    def test_changes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(change.name for change in self.protected))

    @cached_property
    def written(self) -> dict[str, Action]:
        """The new and edited tests, which no parent has in this form. They must run and pass."""
        first, last = self.diffs[0], self.diffs[-1]
        return {node: action for node, action in first.written.items() if node in last.written}

    def must_pass(self, node: str) -> bool:
        """Whether the change is meant to mend this test, which no old failure then excuses."""
        return family_of(node) in self.candidate.to_mend

    def has_no_excuse(self, node: str) -> bool:
        """Whether a test must pass whatever it did before: it is new, edited or to be mended."""
        return family_of(node) in self.written or self.must_pass(node)

    def only_adds(self, change: Change) -> bool:
        """Whether a change leaves all that was there as it was, or is a refactoring's."""
        return change.action is Action.ADDED or self.candidate.is_mechanical(change)

    def expected(self, outcomes_of: Callable[[Tree], Outcomes]) -> Outcomes:
        """The baseline. In a merge, a pass on one parent counts unless the other edited it."""
        parents = [diff.renamed(outcomes_of(diff.old.tree)) for diff in self.diffs]
        if not self._since_ancestor:
            return parents[0]
        expected = parents[1] | parents[0]
        for side, own in enumerate(parents):
            opposite, history = parents[1 - side], self._since_ancestor[1 - side]
            for node, outcome in own.items():
                there = opposite.get(node)
                if not outcome.passed or (there and there.passed):
                    continue
                edited = family_of(node) in history.written
                reached = any(change.reaches(node) for change in history.protected)
                if there and (edited or (reached and not there.failed)):
                    expected[node] = there
                elif not there and reached and node in outcomes_of(history.old.tree):
                    del expected[node]
                else:
                    expected[node] = outcome
        return expected
