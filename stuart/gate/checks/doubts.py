"""Finds new code that passes tests without doing the work, or only here. A person may allow it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator

from stuart.analysis.names import decorators, is_docstring
from stuart.gate.checks.guards import definition_of
from stuart.gate.checks.imports import imported_in
from stuart.gate.checks.novelty import record_at
from stuart.gate.selection.testmap import code_of
from stuart.gate.verdict import Finding
from stuart.index.index import Index
from stuart.records.changes import Change
from stuart.records.kinds import last_name
from stuart.records.model import Kind, Module, Record
from stuart.records.tree import Tree, dotted_name

DOUBT = "review"
_ASKS_FOR_PYTEST = re.compile(
    r"""PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)|["']_?(pytest|unittest)["'][^\n]*"""
    r"""\b(modules|argv|stack)\b|\b(modules|argv)\b[^\n]*["']_?(pytest|unittest)["']"""
)
_IS_ABSTRACT = re.compile(r"abstract|overload|dispatch")
_ABSTRACT_CLASS = re.compile(
    r"\bclass \w*(Base|Abstract|Mixin|Interface)|\b(ABC|ABCMeta|Protocol)\b"
)


def doubts(
    index: Index, tree: Tree, changes: list[Change], is_test: Callable[[str], bool]
) -> Iterator[Finding]:
    for change in changes:
        old, new = change.before, change.after
        if not new or is_test(change.path):
            continue
        if _asks_for_pytest(new) > _asks_for_pytest(old):
            yield Finding(
                DOUBT,
                "asks whether the tests are running, so they cannot vouch for it",
                change.name,
            )
        if _is_stub(new) and not _is_stub(old) and not _is_abstract(index, tree, change.name, new):
            yield Finding(DOUBT, "only raises NotImplementedError", change.name)


def ignored_imports(
    index: Index, base: Tree, tree: Tree, ignored: Iterable[str]
) -> Iterator[Finding]:
    """The first use of a module that the tests have, as a build's output, and a clone lacks."""
    modules = {dotted_name(path): path for path in ignored if path.endswith(".py")}
    for file in tree.files(base.differences(tree) if modules else ()):
        for name, line in imported_in(file) if isinstance(file, Module) else ():
            is_ignored = name in modules and modules[name] not in tree
            if is_ignored and not index.mentioning(base, name.rpartition(".")[2]):
                message = f"imports {modules[name]}, and git ignores that, so a clone lacks it"
                yield Finding(DOUBT, message, record_at(tree, file, line))


def _asks_for_pytest(record: Record | None) -> int:
    return len(_ASKS_FOR_PYTEST.findall(code_of(record.source))) if record else 0


def _is_stub(record: Record | None) -> bool:
    if not (record and record.kind is Kind.FUNCTION and "NotImplementedError" in record.source):
        return False
    match [node for node in getattr(definition_of(record), "body", ()) if not is_docstring(node)]:
        case [ast.Raise(exc=ast.expr() as error)]:
            return last_name(error) == "NotImplementedError"
    return False


def _is_abstract(index: Index, tree: Tree, name: str, record: Record) -> bool:
    """Marked so, or a method of a class that others complete."""
    if any(map(_IS_ABSTRACT.search, decorators(definition_of(record)))):
        return True
    owner = tree.find(name.rpartition(".")[0]) if record.depth else None
    if not (owner and owner.record):
        return False
    inherits = re.compile(rf"\bclass \w+(\[.*\])?\([^)]*\b{owner.record.short_name}\b")
    texts = (
        file.text or "" for file in tree.files(index.mentioning(tree, owner.record.short_name))
    )
    return bool(_ABSTRACT_CLASS.search(owner.record.source)) or any(map(inherits.search, texts))
