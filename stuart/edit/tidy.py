"""Drop the imports that a change left unused."""

import ast
import re
from collections.abc import Iterator

from stuart.analysis.imports import Imported, ImportSite
from stuart.analysis.modules import Modules
from stuart.analysis.names import doctest_words, dotted_text
from stuart.edit.edit import Edit, edit_of
from stuart.edit.rewrite.imports import drop_imports, sites_in
from stuart.edit.rewrite.text import SourceText, syntax_of
from stuart.index.index import Index
from stuart.records.lint import unused_imports
from stuart.records.model import File, Module
from stuart.records.tree import Tree, dotted_name


def drop_unused_imports(base: Tree, tree: Tree, index: Index, only: str = "") -> Edit:
    """Drop newly unused imports, except those that other modules or tools may rely on.

    With `only`, just the imports of that name.
    """
    modules = Modules(tree)
    changes: dict[str, File | None] = {}
    for path in base.differences(tree):
        module = tree.module(path)
        # Dropping `if TYPE_CHECKING:` leaves the import of that name unused in its turn.
        while module and (
            unused := [s for s in unused_sites(module) if only in ("", s.imported.name)]
        ):
            changes[path] = tidied = _tidied(modules, index, module, unused, base.module(path))
            is_guard_gone = tidied.text.count("TYPE_CHECKING") < module.text.count("TYPE_CHECKING")
            module = tidied if is_guard_gone else None
    edit = edit_of(tree, changes, "")
    return edit if edit.changes else Edit({}, "No unused imports")


def _tidied(
    modules: Modules, index: Index, module: Module, unused: list[ImportSite], old: Module | None
) -> Module:
    already_unused = {site.imported.bound for site in unused_sites(old)} if old else set()
    once_used = {site.imported for site in sites_in(old, nested=True)} if old else set()
    places = {
        site.position
        for site in unused
        if site.imported.bound not in already_unused
        and not _is_deliberate(module, site)
        and not _is_used_indirectly(modules, index, module, site.imported, once_used)
        and not any(users_through(modules, index, module.path, site.imported.bound))
    }
    return drop_imports(module, lambda site: site.position in places)


def unused_sites(module: Module) -> list[ImportSite]:
    found = {(line, name.lstrip(".")) for name, line in unused_imports(module)}
    sites = sites_in(module, nested=True) if found else ()
    return [site for site in sites if (site.node.lineno, _spelled(site)) in found]


def _spelled(site: ImportSite) -> str:
    """An import written as pyflakes reports it."""
    name = f"{getattr(site.node, 'module', None) or ''}.{site.alias.name}".lstrip(".")
    is_renamed = site.alias.asname not in (None, site.alias.name.rpartition(".")[2])
    return f"{name} as {site.alias.asname}" if is_renamed else name


def _is_deliberate(module: Module, site: ImportSite) -> bool:
    """Whether an import looks deliberate: starred, `x as x`, inside `try`, or marked noqa."""
    imported, node = site.imported, site.node
    lines = "".join(SourceText(module.text).lines[node.lineno - 1 : node.end_lineno])
    is_probe = any(
        isinstance(block, ast.Try) and block.lineno <= node.lineno <= (block.end_lineno or 0)
        for block in syntax_of(module.text).body
    )
    return (
        imported.name in ("*", imported.alias)
        or is_probe
        or bool(re.search(r"#.*(noqa|unused-import|reportUnusedImport)", lines, re.IGNORECASE))
    )


def _is_used_indirectly(
    modules: Modules, index: Index, module: Module, imported: Imported, once_used: set[Imported]
) -> bool:
    """Whether an import may be a re-export, a fixture, a plugin, or used by a doctest."""
    path, name, tree = module.path, imported.bound, modules.tree
    is_own, was_used = modules.provider(path, imported) is not None, imported in once_used
    if path.rpartition("/")[2] in ("__init__.py", "conftest.py") and (is_own or not was_used):
        return True
    is_submodule = not imported.origin and "." in imported.name
    if (is_submodule or modules.path_of(path, imported.dotted)) and not was_used:
        return True
    typed = re.search(rf"#\s*type:.*\b{name}\b", module.text)
    if typed or name in doctest_words(module.text):
        return True
    if not imported.origin:
        return False
    meant = tree.find(index.resolve(tree, path, name) or "")
    if meant and meant.record:
        is_fixture = re.search(r"^\s*@.*\bfixture\b", meant.record.source, re.MULTILINE)
        if is_fixture or name.startswith(("test", "Test")):
            return True
    has_tests = re.search(r"\bdef test|\bpytest\b", module.text)
    return bool(has_tests) and any(
        isinstance(node, ast.arg) and node.arg == name or getattr(node, "value", None) == name
        for node in ast.walk(modules.syntax(path))
    )


def users_through(
    modules: Modules, index: Index, path: str, name: str, patching: bool = False
) -> Iterator[str]:
    """The other modules that may use `name` of the module at `path`; with `patching`, set it."""
    tree, last = modules.tree, dotted_name(path).rpartition(".")[2]
    nearby = {*index.mentioning(tree, last)}
    inside = path.removesuffix("__init__.py")
    for other in index.mentioning(tree, name):
        if other == path or not (other in nearby or inside != path and other.startswith(inside)):
            continue
        taken, aliases = set(), {last}
        for imported in modules.imports(other, nested=True):
            if modules.path_of(other, imported.origin) == path:
                taken.add(imported.name)
            if modules.path_of(other, imported.dotted) == path:
                aliases.add(imported.bound)
        nodes = ast.walk(modules.syntax(other))
        is_taken = not patching and {name, "*"} & taken
        if is_taken or any(_reaches(node, aliases, name, patching) for node in nodes):
            yield other


def _reaches(node: ast.AST, aliases: set[str], name: str, patching: bool) -> bool:
    if isinstance(node, ast.Attribute) and node.attr == name:
        owner = dotted_text(node.value).rpartition(".")[2]
        return owner in aliases and not (patching and isinstance(node.ctx, ast.Load))
    if patching and isinstance(node, ast.Call) and node.args:
        first = getattr(node.args[0], "value", None)
        if isinstance(first, str):
            return any(f".{first}".endswith(f".{alias}.{name}") for alias in aliases)
    if isinstance(node, ast.Call) and len(node.args) > 1:
        owner = dotted_text(node.args[0]).rpartition(".")[2]
        return owner in aliases and getattr(node.args[1], "value", None) == name
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and not patching:
        return any(f".{alias}.{name}." in f".{node.value}." for alias in aliases)
    return False
