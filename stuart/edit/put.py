"""Add or replace definitions."""

import ast
import builtins
import re
import sys

from stuart.analysis.names import bound_names, is_method
from stuart.analysis.scopes import Function
from stuart.edit.edit import Edit, edit_of
from stuart.edit.places import is_name, module_path_for, new_module, own_packages
from stuart.edit.rewrite.body import body_of, is_class, node_at
from stuart.edit.rewrite.imports import sites_in
from stuart.edit.rewrite.inserting import put_statements
from stuart.edit.rewrite.snippet import read_snippet
from stuart.edit.rewrite.text import syntax_of
from stuart.edit.subject import editable_module, refuse_ambiguity
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.records.model import File, Kind, Module
from stuart.records.tree import Target, Tree, dotted_name
from stuart.wording import listed

# `tests.test_cart.py`, which no file that Python can import is called.
_DOTTED_FILE = re.compile(r"(\w+(?:\.\w+)+)\.py(?=:|$)")


def put(tree: Tree, index: Index, target: str, source: str) -> Edit:
    """Put the statements of `source` in a module or a class, or over one record."""
    snippet = read_snippet(source)
    target = target.strip().strip("`").replace("::", ":", 1).replace("::", ".")
    if dotted := _DOTTED_FILE.match(target):
        target = target if dotted[0] in tree else dotted[1] + target[dotted.end() :]
    found = _find(tree, index, target, snippet)
    changes: dict[str, File | None] = {}
    if isinstance(found, str):
        module, changes = new_module(tree, found)
        found = Target(found, module)
    elif not syntax_of(snippet.text).body and (snippet.text or found.source):
        own = found.file.records[0].source if isinstance(found.file, Module) else ""
        if snippet.text and snippet.text.strip() in (own.strip(), (found.source or "").strip()):
            return edit_of(tree, {}, found.name)
        raise Refused("The source holds no code. To delete something, use remove.")
    module = editable_module(found)
    owner, pinned = _scope(found, module, snippet)
    if pinned is not None and pinned == found.position:
        refuse_ambiguity(found, target, among_alike=True)
    if owner is None:
        _refuse_stray_methods(tree, module, snippet)
    edited = put_statements(module, snippet, own_packages(tree, module.path), owner, pinned)
    warnings = _lost_attributes(module, snippet, owner)
    if module.path not in tree and dotted_name(module.path) in sys.stdlib_module_names:
        warnings.append(f"{module.path} has the name of a module of the standard library.")
    elif owner is None:
        warnings += _shadowed(module, snippet)
    if "import" in snippet.text:
        _refuse_capture(module, edited, snippet)
    return edit_of(tree, {**changes, module.path: edited}, found.name, warnings)


def _find(tree: Tree, index: Index, target: str, snippet: Module) -> Target | str:
    """What the target names, or the path of the module to create."""
    if found := tree.find(target) or _dotted_record(tree, target):
        return found
    place, _, local_name = target.rpartition(":")
    if not place:
        is_record = any(
            other.rpartition(":")[2].rpartition(".")[2] in snippet.positions
            or (found := tree.find(other)) is not None
            and found.kind is not Kind.FUNCTION
            and found.kind is not Kind.CONSTANT
            for other in index.named(tree, target)
        )
        return locate(tree, index, target) if is_record else module_path_for(tree, target)
    owner, _, name = local_name.rpartition(".")
    if local_name in snippet.positions:
        return tree.find(place) or module_path_for(tree, place)
    holder = tree.find(f"{place}:{owner}") if owner and name in snippet.positions else None
    if holder and holder.position and is_class(editable_module(holder), holder.position):
        return holder
    return locate(tree, index, target)


def _dotted_record(tree: Tree, target: str) -> Target | None:
    """The record meant by `shop.cart.Cart`, with a dot in place of the colon."""
    parts = target.split(".")
    for cut in range(len(parts) - 1, 0, -1) if all(map(is_name, parts[:64])) else ():
        if path := tree.module_path(".".join(parts[:cut])):
            found = tree.find(f"{path}:{'.'.join(parts[cut:])}")
            return None if path.endswith("__init__.py") else found
    return None


def _scope(found: Target, module: Module, snippet: Module) -> tuple[int | None, int | None]:
    """The positions of the class to put into and of the record to replace."""
    position, record = found.position, found.record
    if not position or record is None:
        return None, None
    parent = module.parent(position)
    if record.is_nameless or record.short_name in snippet.positions:
        return parent, position
    if parent and module.records[parent].short_name in snippet.positions:
        return module.parent(parent), parent
    if is_class(module, position):
        return position, None
    holder = found.name.rpartition("." if parent else ":")[0]
    raise Refused(
        f"The source does not define {record.short_name}. To add to {holder}, make that the "
        "target. To change a name, use rename."
    )


def _refuse_stray_methods(tree: Tree, module: Module, snippet: Module) -> None:
    for node in syntax_of(snippet.text).body:
        if isinstance(node, Function) and is_method(node) and node.name not in module.positions:
            members = (record for record in module.records if record.depth)
            if twin := next((member for member in members if member.short_name == node.name), None):
                owner = tree.name_of(module.path, twin.qualname.rpartition(".")[0])
                raise Refused(f"{node.name} looks like a method. Use the target {owner}.")


def _lost_attributes(module: Module, snippet: Module, owner: int | None) -> list[str]:
    """Warnings for each class that is replaced by one without some of its attributes."""
    prefix = "" if owner is None else f"{module.records[owner].qualname}."
    warnings = []
    for new in syntax_of(snippet.text).body:
        if isinstance(new, ast.ClassDef) and (at := module.positions.get(prefix + new.name)):
            old = node_at(module, at, syntax_of(module.text))
            had = bound_names(old.body) if isinstance(old, ast.ClassDef) else set()
            if lost := sorted(had - bound_names(new.body)):
                warnings.append(f"{new.name} no longer has {listed(lost, 8)}.")
    return warnings


def _shadowed(module: Module, snippet: Module) -> list[str]:
    """Warnings for each new name that an import or a compound statement also binds."""
    fresh = {record.name for record in snippet.records if record.name not in module.positions}
    if not fresh:
        return []
    return [
        f"{name} is also bound at {module.path}:{block.node.lineno}. The later one wins."
        for block in body_of(module).blocks
        for name in sorted(fresh & block.binds)
    ]


def _refuse_capture(module: Module, edited: Module, snippet: Module) -> None:
    """Refuse a new import that changes what a name means to the code that was there."""
    added = {site.imported.bound for site in sites_in(edited)}
    added -= {site.imported.bound for site in sites_in(module)}
    blocks = body_of(module).blocks if added else []
    outer = {*vars(builtins), *(name for block in blocks for name in block.binds)}
    for block in blocks:
        is_kept = block.code in edited.text and block.name not in snippet.positions
        if is_kept and (taken := sorted(added & outer & block.reads)):
            raise Refused(
                f"{module.path} already uses the name {taken[0]} at line {block.node.lineno}, and "
                "the import would give it another meaning. Import it under another name with `as`, "
                "or add the import with patch."
            )
