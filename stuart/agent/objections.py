"""Faults in a role's work that show without running a test. Each check returns a message."""

import ast
import re

from stuart.records import lint
from stuart.records.changes import Action, record_changes
from stuart.records.kinds import last_name
from stuart.records.model import Kind, Module, Record
from stuart.records.syntax import parse_record
from stuart.records.tree import Tree

_FIXTURE = re.compile(r"^\s*@[\w.]*fixture\b", re.MULTILINE)
_METHOD = re.compile(r"\bself\.(\w+)\(")
_CHECKING_WORDS = ("assert", "raises", "warns", "fail", "check", "verify", "expect")


def newly_undefined(before: Tree, after: Tree) -> str | None:
    """Object to names that are undefined in `after`, and were not in `before`."""
    found = []
    for file in after.files(before.differences(after)):
        if isinstance(file, Module):
            names = {use.name for use in lint.newly_undefined(before.module(file.path), file)}
            found += [f"{name} in {after.name_of(file.path)}" for name in sorted(names)]
    return f"Undefined: {', '.join(found)}. Define or import them first." if found else None


def assertless_tests(before: Tree, after: Tree) -> str | None:
    """Object to new or changed tests that check nothing, unless they never did."""
    empty = [
        change.name
        for change in record_changes(before, after)
        if change.after and change.action is not Action.RENAMED
        if _is_assertless(change.after, after.module(change.path))
        if not (change.before and _is_assertless(change.before, before.module(change.path)))
    ]
    return f"{', '.join(empty)} asserts nothing. Make it check a result." if empty else None


def _is_assertless(record: Record, module: Module | None) -> bool:
    is_test = record.kind is Kind.FUNCTION and record.short_name.startswith("test")
    if not is_test or module is None or _FIXTURE.search(record.source):
        return False
    helpers = {other.short_name for other in module.records if "assert" in other.source}
    # A base class in another module may assert. That a new test fails at first will show it.
    own = {other.short_name for other in module.records}
    helpers |= {name for name in _METHOD.findall(record.source) if name not in own}
    return not any(_is_check(node, helpers) for node in ast.walk(parse_record(record)))


def _is_check(node: ast.AST, helpers: set[str]) -> bool:
    if isinstance(node, ast.Assert):
        return not (isinstance(node.test, ast.Constant) and node.test.value)
    name = last_name(node) if isinstance(node, ast.Call) else ""
    return bool(name) and (name in helpers or any(word in name.lower() for word in _CHECKING_WORDS))
