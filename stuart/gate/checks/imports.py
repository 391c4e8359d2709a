"""Find imports of modules and names that the draft has removed."""

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stuart.analysis.imports import import_sites
from stuart.analysis.names import bound_names
from stuart.analysis.scopes import analyse
from stuart.gate.checks.novelty import record_at
from stuart.gate.checks.source import NAMES
from stuart.gate.verdict import Finding
from stuart.records.model import Kind, Module
from stuart.records.syntax import parse
from stuart.records.tree import Tree, dotted_name

if TYPE_CHECKING:
    from stuart.index.index import Index

_GUARDS = re.compile(r"\b(ImportError|ModuleNotFoundError|Exception)\b")


def broken_imports(index: "Index", base: Tree, tree: Tree) -> list[Finding]:
    lost = set(_lost_names(base, tree))
    words = {name.rpartition(".")[2] for name in lost}
    paths = {path for word in words for path in index.mentioning(tree, word)}
    found = {
        Finding(NAMES, f"imports {name}, which no longer exists", record_at(tree, file, line))
        for file in tree.files(paths)
        if isinstance(file, Module)
        for name, line in _imported(file)
        if name in lost
    }
    return sorted(found, key=lambda finding: (finding.name, finding.message))


def _lost_names(base: Tree, tree: Tree) -> Iterator[str]:
    for before in base.files(path for path in base.differences(tree) if path.endswith(".py")):
        dotted = dotted_name(before.path)
        if not isinstance(before, Module) or base.module_path(dotted) != before.path:
            continue
        path = tree.module_path(dotted)
        if path is None:
            if _is_gone(dotted, tree):
                yield dotted
        elif (after := tree.module(path)) and _may_have_lost_a_name(before, after):
            names = _bound(after)
            if names.isdisjoint(("*", "__getattr__")) and "globals()" not in after.text:
                lost = (f"{dotted}.{name}" for name in _bound(before) - names - {"*"})
                yield from (name for name in lost if not tree.module_path(name))


def _is_gone(dotted: str, tree: Tree) -> bool:
    """Whether a removed module's name now means nothing: no folder, no name in its package."""
    stem = dotted.replace(".", "/")
    forms = tuple(f"{top}{stem}{end}" for top in ("", "src/") for end in ("/", ".pyx"))
    if any(path.startswith(forms) for path in tree.stamps):
        return False
    package, _, name = dotted.rpartition(".")
    parent = tree.module(tree.module_path(package) or "")
    return not parent or name not in _bound(parent, submodules=False)


def _may_have_lost_a_name(before: Module, after: Module) -> bool:
    functions = {record.name for record in after.records if record.kind is Kind.FUNCTION}
    return any(
        not record.depth and record.name not in functions
        for record in set(before.records) - set(after.records)
    )


def _bound(module: Module, *, submodules: bool = True) -> set[str]:
    """The names that a module may bind. `submodules` includes those of `from . import x`."""
    body = parse(module.text).body
    top, regions = analyse(body)
    names = bound_names(body).union(*(region.scope.globals for region in regions))
    for name, bindings in () if submodules else top.bindings.items():
        if all(getattr(binding.source, "module", "") is None for binding in bindings):
            names.discard(name)
    return names


def _imported(module: Module) -> Iterator[tuple[str, int]]:
    """The dotted name and line of each import, except those written to allow for failure."""
    body = parse(module.text).body
    for imported, node, _ in import_sites(module.path, body, nested=True, skip=_expects_failure):
        yield from ((name, node.lineno) for name in (imported.origin, imported.dotted))


def _expects_failure(node: ast.AST) -> bool:
    handlers = node.handlers if isinstance(node, ast.Try) else []
    items = node.items if isinstance(node, ast.With) else []
    guards = [*items, *(handler.type for handler in handlers)]
    return any(not guard or _GUARDS.search(ast.unparse(guard)) for guard in guards)
