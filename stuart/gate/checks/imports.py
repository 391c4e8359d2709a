"""Find the uses of modules, names and members that the draft has removed."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from stuart.analysis.imports import import_sites
from stuart.analysis.locating import find_module
from stuart.analysis.names import bound_names, dotted_text, needed_names
from stuart.analysis.scopes import analyse
from stuart.gate.checks.guards import definition_of, expects, statements_of, unguarded
from stuart.gate.checks.novelty import record_at
from stuart.gate.checks.source import NAMES
from stuart.gate.verdict import Finding
from stuart.records.changes import Action, Change
from stuart.records.kinds import last_name
from stuart.records.model import Kind, Module, Record
from stuart.records.syntax import parse
from stuart.records.tree import Target, Tree, dotted_name

if TYPE_CHECKING:
    from stuart.index.index import Index

_IMPORT_FAILS = partial(expects, "ImportError|ModuleNotFoundError|Exception")
_SETS_ANY_ATTRIBUTE = re.compile(r"__getattr|\bsetattr\(|__dict__|\bvars\(|metaclass=")


def lost_names(index: "Index", base: Tree, tree: Tree) -> list[Finding]:
    lost = set(_lost_names(base, tree))
    words = {name.rpartition(".")[2] for name in lost}
    paths = {path for word in words for path in index.mentioning(tree, word)}
    found = {
        Finding(NAMES, f"{verb} {name}, which no longer exists", record_at(tree, file, line))
        for file in tree.files(paths)
        if isinstance(file, Module)
        for verb, uses in (
            ("imports", imported_in(file)),
            ("uses", _read_from_modules(index, tree, file, words)),
        )
        for name, line in uses
        if name.rpartition(".")[2] in words and _as_recorded(base, file.path, name) in lost
    }
    return sorted(found, key=lambda finding: (finding.name, finding.message))


def _as_recorded(base: Tree, importer: str, dotted: str) -> str:
    """A module, or a name in one, as records spell it. Under another root, imports do not."""
    module, _, name = dotted.rpartition(".")
    if path := find_module(base, importer, dotted).path:
        return dotted_name(path)
    path = find_module(base, importer, module).path if module else ""
    return f"{dotted_name(path)}.{name}" if path else dotted


def lost_members(
    index: "Index", base: Tree, tree: Tree, changes: list[Change]
) -> Iterator[Finding]:
    """The proven uses of a removed method, where nothing else could supply one of its name."""
    for change in changes:
        old, name = change.before, change.old_name or change.name
        if not (old and old.depth and old.kind is Kind.FUNCTION) or change.action is Action.CHANGED:
            continue
        word, owner = old.short_name, tree.find(name.rpartition(".")[0])
        if not owner or index.named(tree, word) or _may_have(index, tree, owner, word):
            continue
        for use in index.used_by(base, name):
            user = None if use.likely else tree.find(use.name)
            if user and user.record and (user.kind is Kind.FUNCTION or not user.record.depth):
                was = getattr(base.find(use.name), "source", "")
                keeps_every_mention = user.record.source.count(word) >= was.count(word)
                if keeps_every_mention and _uses_attribute(user.record, word):
                    yield Finding(NAMES, f"uses {name}, which no longer exists", user.name)


def _may_have(index: "Index", tree: Tree, owner: Target, word: str) -> bool:
    """Whether a class could still have a member that no record defines."""
    if not (isinstance(owner.file, Module) and owner.record and owner.position):
        return True
    source = owner.file.source_of(owner.position)
    node = definition_of(owner.record, source)
    if not isinstance(node, ast.ClassDef) or _SETS_ANY_ATTRIBUTE.search(source):
        return True
    bases = [dotted_text(base) for base in node.bases if last_name(base) not in ("ABC", "object")]
    parents = (tree.find(index.resolve(tree, owner.path, base) or "?") for base in bases)
    assigned = re.compile(rf"\b{word}\b *[:=](?!=)")
    texts = (file.text or "" for file in tree.files(index.mentioning(tree, word)))
    return (
        hasattr(object, word)
        or any(map(assigned.search, texts))
        or any(
            not parent or parent.name == owner.name or _may_have(index, tree, parent, word)
            for parent in parents
        )
    )


def _uses_attribute(record: Record, word: str) -> bool:
    return "hasattr(" not in record.source and any(_attributes(statements_of(record), {word}))


def _attributes(body: list[ast.stmt], words: set[str]) -> Iterator[ast.Attribute]:
    for node in unguarded(body, "AttributeError"):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Load()) if name in words:
                yield node


def _read_from_modules(
    index: "Index", tree: Tree, module: Module, words: set[str]
) -> Iterator[tuple[str, int]]:
    """The dotted name and line of each `module.name` with one of some names."""
    for node in _attributes(parse(module.text).body, words):
        record, owner = module.record_at(node.lineno), dotted_text(node.value)
        meant = index.resolve(tree, module.path, owner) if owner else None
        if meant and "hasattr(" not in record.source and (target := tree.find(meant)):
            is_global = owner.partition(".")[0] in needed_names(statements_of(record))
            if is_global and not target.position:
                yield f"{dotted_name(target.path)}.{node.attr}", node.lineno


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


def imported_in(module: Module) -> Iterator[tuple[str, int]]:
    """The dotted name and line of each import, except those written to allow for failure."""
    body = parse(module.text).body
    for imported, node, _ in import_sites(module.path, body, nested=True, skip=_IMPORT_FAILS):
        yield from ((name, node.lineno) for name in (imported.origin, imported.dotted))
