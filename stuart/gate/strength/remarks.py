"""What a reviewer should know of a green change, and what makes its new tests no evidence."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcomes, family_of, path_of
from stuart.gate.selection.testmap import UNSEEN, TestMap
from stuart.gate.verdict import Finding
from stuart.index.index import Index
from stuart.records.changes import Action, Change
from stuart.records.model import Kind, Record
from stuart.records.syntax import parse_record
from stuart.records.tree import Target, Tree

HOLLOW = "new tests"
_LOOKS_OUTSIDE = re.compile(r"\b(open|Path|__file__|importlib|runpy|pkgutil|inspect)\b")
_COMMON = (0, 1, "", None)


def untested(impact: TestImpact, test_map: TestMap, outcomes: Outcomes) -> tuple[str, ...]:
    """The changed functions that no passing test entered. The map still knows former tests."""
    found, passing = [], {family_of(node) for node, outcome in outcomes.items() if outcome.passed}
    for change in _code_changes(impact):
        if change.kind is Kind.FUNCTION and change.after:
            mask = test_map.mask([(change.path, change.after.qualname)])
            if not mask & test_map.at_import and passing.isdisjoint(test_map.entering(mask)):
                found.append(change.name)
    return tuple(dict.fromkeys(found))


def removed(impact: TestImpact, index: Index) -> tuple[str, ...]:
    """The public names that are gone, or have another name or module now."""
    base, tree, found = impact.candidate.base, impact.candidate.tree, []
    for change in _code_changes(impact):
        if change.before and change.action in (Action.REMOVED, Action.RENAMED):
            name = change.old_name or change.name
            target, parts = base.find(name), name.replace(":", ".").split(".")
            is_public = not any(part.startswith(("_", "@")) or "#" in part for part in parts)
            if (
                target
                and is_public
                and not index.resolve(tree, target.path, change.before.qualname)
            ):
                found.append(name)
    return tuple(name for name in found if name.rpartition(".")[0] not in found)


def special_cased(impact: TestImpact) -> tuple[str, ...]:
    """The functions that now answer one value of a new test with another of its values."""
    changes = impact.diffs[0].changes if impact.written else []
    tests = [
        _literals(parse_record(change.after))
        for change in changes
        if change.after
        and change.kind is Kind.FUNCTION
        and impact.test_files.holds_tests(change.path)
    ]
    return tuple(
        change.name
        for change in _code_changes(impact)
        if tests and change.kind is Kind.FUNCTION and change.after
        if any(
            given <= values and answer <= values
            for given, answer in _answers(change.after) - _answers(change.before)
            for values in tests
        )
    )


def hollow_tests(impact: TestImpact, index: Index, test_map: TestMap) -> Iterator[Finding]:
    """New tests that run a function of their own file in place of any of the project's code."""
    tree, is_test = impact.candidate.tree, impact.test_files.is_test
    by_file: dict[str, list[str]] = defaultdict(list)
    for node, action in impact.written.items():
        by_file[path_of(node)] += [node] * (action is Action.ADDED)
    added = {change.name for change in impact.changes if change.action is Action.ADDED}
    for path, nodes in by_file.items():
        places = list(test_map.places(test_map.entered_by(nodes)))
        if not nodes or UNSEEN in places or not all(is_test(file) for file, _ in places):
            continue
        names = [tree.name_of(path, node.partition("::")[2].replace("::", ".")) for node in nodes]
        used = _used(index, tree, names)
        used += _used(
            index, tree, [target.name for target in used if target and target.path == path]
        )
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


def _code_changes(impact: TestImpact) -> Iterator[Change]:
    old, new = impact.diffs[0].old, impact.test_files
    for change in impact.diffs[0].changes:
        if not (new if change.path in new.tree else old).is_test(change.path):
            yield change


def _literals(node: ast.AST) -> frozenset[str]:
    return frozenset(repr(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant))


def _answers(record: Record | None) -> set[tuple[frozenset[str], frozenset[str]]]:
    """The values on both sides of each `if x == 3: return 7`, and of each entry of a table."""
    pairs: list[tuple[ast.AST, ast.AST]] = []
    for node in ast.walk(parse_record(record)) if record else ():
        match node:
            case (
                ast.If(test=test, body=[ast.Return(value=ast.expr() as answer)])
                | ast.IfExp(test=test, body=answer)
            ):
                if any(isinstance(part, ast.Eq) for part in ast.walk(test)):
                    pairs.append((test, answer))
            case (
                ast.Subscript(value=ast.Dict() as table) | ast.Attribute(value=ast.Dict() as table)
            ):
                pairs += [
                    (key, value) for key, value in zip(table.keys, table.values, strict=True) if key
                ]
    return {
        (_literals(given), _literals(answer))
        for given, answer in pairs
        if _literals(given) - set(map(repr, _COMMON)) and _literals(answer)
        if not any(isinstance(part, ast.Name) for part in ast.walk(answer))
    }
