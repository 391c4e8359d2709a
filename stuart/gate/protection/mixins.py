"""Tests that are written in a class which pytest collects only through its subclasses."""

from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import node_of
from stuart.index.index import Index


def tests_of_mixins(impact: TestImpact, index: Index) -> tuple[set[str], list[str]]:
    """The names of those that were added or edited, and the files that may inherit them."""
    files, names, paths = impact.test_files, set(), set()
    for change in impact.changes:
        record = change.after
        if not (record and record.depth and files.pytest.names_test_function(record.short_name)):
            continue
        if (
            files.is_test(change.path)
            and node_of(change.path, record.qualname) not in impact.written
        ):
            names.add(record.short_name)
            users = index.used_by(files.tree, change.name.rpartition(".")[0])
            heirs = (files.tree.find(use.name) for use in users)
            paths |= {change.path, *(heir.path for heir in heirs if heir)}
    return names, sorted(filter(files.holds_tests, paths))
