"""Finds new tests that prove nothing, because they run none of the project's code."""

import re
from collections import defaultdict
from collections.abc import Iterator

from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import path_of
from stuart.gate.selection.testmap import UNSEEN, TestMap
from stuart.gate.verdict import Finding
from stuart.index.index import Index
from stuart.records.changes import Action
from stuart.records.model import Kind
from stuart.records.tree import Target, Tree

HOLLOW = "new tests"


_LOOKS_OUTSIDE = re.compile(r"\b(open|Path|__file__|importlib|runpy|pkgutil|inspect)\b")


def hollow_tests(impact: TestImpact, index: Index, test_map: TestMap) -> Iterator[Finding]:
    """New tests that run a function of their own file in place of any of the project's code."""
    tree, is_test = impact.candidate.tree, impact.test_files.is_test
    by_file: dict[str, list[str]] = defaultdict(list)
    for node, action in impact.written.items():
        if action is Action.ADDED:
            by_file[path_of(node)].append(node)
    added = {change.name for change in impact.changes if change.action is Action.ADDED}
    for path, nodes in by_file.items():
        places = list(test_map.places(test_map.entered_by(nodes)))
        if UNSEEN in places or not all(is_test(file) for file, _ in places):
            continue
        names = [tree.name_of(path, node.partition("::")[2].replace("::", ".")) for node in nodes]
        used = _used(index, tree, names)
        helpers = [target.name for target in used if target and target.path == path]
        used += _used(index, tree, helpers)
        if not all(target and is_test(target.path) for target in used):
            continue
        # Such tests examine the project's files from outside, which no trace shows.
        if _LOOKS_OUTSIDE.search(getattr(tree.get(path), "text", "")):
            continue
        own = [
            target.name
            for target in used
            if target and target.name in added and target.path == path
            if target.kind in (Kind.FUNCTION, Kind.CLASS, Kind.SCHEMA)
        ]
        if own:
            message = (
                "is defined beside its tests, which enter none of the project's code and so prove "
                "nothing. Import it from the project, even if it is not written yet."
            )
            yield Finding(HOLLOW, message, own[0])


def _used(index: Index, tree: Tree, names: list[str]) -> list[Target | None]:
    return [
        tree.find(use.name) for name in names for use in index.uses(tree, name) if not use.likely
    ]
