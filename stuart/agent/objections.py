"""Faults that plain code can see in a role's work, before any test is run."""

import ast

from stuart.records.changes import Action, Change, record_changes
from stuart.records.kinds import last_name
from stuart.records.lint import undefined_names
from stuart.records.model import Kind, Module
from stuart.records.syntax import parse
from stuart.records.tree import Tree

_CHECKING_WORDS = ("assert", "raises", "warns", "fail", "check", "verify", "expect")


def undefined(before: Tree, after: Tree) -> str | None:
    """Names that are newly undefined."""
    found = []
    for file in after.files(before.differences(after)):
        if isinstance(file, Module):
            was = before.module(file.path)
            names = {one.name for one in undefined_names(file)}
            names -= {one.name for one in undefined_names(was)} if names and was else set()
            found += [f"{name} in {after.name_of(file.path)}" for name in sorted(names)]
    return f"Undefined: {', '.join(found)}. Define or import them first." if found else None


def assertless(before: Tree, after: Tree) -> str | None:
    """New or changed tests that check nothing."""
    empty = [
        change.name
        for change in record_changes(before, after)
        if _is_test(change) and not _checks(change, after)
    ]
    return f"{', '.join(empty)} asserts nothing. Make it check a result." if empty else None


def _is_test(change: Change) -> bool:
    record = change.after
    if record is None or change.kind is not Kind.FUNCTION or change.action is Action.RENAMED:
        return False
    return record.short_name.startswith("test") and "fixture" not in record.source


def _checks(change: Change, tree: Tree) -> bool:
    source = change.after.source if change.after else ""
    module = tree.module(change.path)
    helpers = {
        one.short_name for one in (module.records if module else ()) if "assert" in one.source
    }
    indented = change.after is not None and change.after.depth > 0
    for node in ast.walk(parse(f"if True:\n{source}" if indented else source)):
        if isinstance(node, ast.Assert) and ast.unparse(node.test) not in ("True", "1"):
            return True
        name = last_name(node) if isinstance(node, ast.Call) else ""
        if name and (name in helpers or any(word in name.lower() for word in _CHECKING_WORDS)):
            return True
    return False
