"""What a reviewer should know of a green change."""

import ast
from collections.abc import Iterator

from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcomes, family_of
from stuart.gate.selection.testmap import TestMap
from stuart.index.index import Index
from stuart.records.changes import Action, Change
from stuart.records.model import Kind, Record
from stuart.records.syntax import parse_record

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
            qualname = change.before.qualname
            if target and is_public and not index.resolve(tree, target.path, qualname):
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
