"""Read import statements, find the files that they mean, and follow them from module to module."""

import ast
import itertools
import posixpath
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from stuart.analysis.names import (
    BLOCKS,
    bound_names,
    exported,
    is_main_guard,
    is_type_checking,
    needed_names,
)
from stuart.analysis.scopes import Definition, Import, analyse
from stuart.records.roots import Root
from stuart.records.syntax import parse
from stuart.records.tree import Tree, dotted_name

NodeTest = Callable[[ast.AST], bool]


class Imported(NamedTuple):
    """One name of an import. `origin` is the module after `from`, or empty."""

    origin: str
    name: str
    alias: str | None = None
    relative: bool = False
    for_typing: bool = False

    @property
    def bound(self) -> str:
        return self.alias or self.name.partition(".")[0]

    @property
    def dotted(self) -> str:
        """The full name of what is imported."""
        return f"{self.origin}.{self.name}" if self.origin else self.name

    @property
    def meaning(self) -> str:
        """What the bound name stands for: `import a.b` binds `a`."""
        return self.dotted if self.origin or self.alias else self.bound

    @property
    def item(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name

    def statement(self, path: str) -> str:
        """The import as a statement for the file at `path`."""
        if not self.origin:
            return f"import {self.item}"
        return f"from {self.origin_in(path)} import {self.item}"

    def origin_in(self, path: str) -> str:
        """What follows `from` in the file at `path`."""
        return relative_name(path, self.origin) if self.relative else self.origin


class ImportSite(NamedTuple):
    """An imported name and the nodes that write it."""

    imported: Imported
    node: Import
    alias: ast.alias

    @property
    def position(self) -> tuple[int, int]:
        """The line and column, which identify the site in any parse of the same text."""
        return self.alias.lineno, self.alias.col_offset


class ModuleLocation(NamedTuple):
    """A module's file, and the folders in which its submodules may lie.

    `path` is empty for a namespace package, and for a module from outside the project.
    """

    path: str
    folders: tuple[str, ...]


def read_import(node: Import, alias: ast.alias, path: str = "") -> Imported:
    """One name of a statement. Given the file's `path`, a relative origin is made absolute."""
    if isinstance(node, ast.Import):
        return Imported("", alias.name, alias.asname)
    origin = absolute_name(path, "." * node.level + (node.module or ""))
    return Imported(origin, alias.name, alias.asname, node.level > 0)


def import_sites(
    path: str, nodes: Iterable[ast.AST], nested: bool = False, skip: NodeTest | None = None
) -> Iterator[ImportSite]:
    """The imports among statements, in order; with `nested`, also in functions and classes."""
    pending = [(node, False) for node in nodes][::-1]
    while pending:
        node, for_typing = pending.pop()
        if isinstance(node, Import):
            for alias in node.names:
                imported = read_import(node, alias, path)._replace(for_typing=for_typing)
                yield ImportSite(imported, node, alias)
        elif (nested or not isinstance(node, Definition)) and not (skip and skip(node)):
            inherited = for_typing and not isinstance(node, Definition)
            for block in BLOCKS:
                guarded = inherited or (block == "body" and is_type_checking(node))
                pending += [(child, guarded) for child in getattr(node, block, ())[::-1]]


def absolute_name(path: str, written: str) -> str:
    """The module that `..name` means in the file at `path`; unchanged if it leaves the package."""
    name = written.lstrip(".")
    level = len(written) - len(name)
    if not level or level > len(package := _package(path)):
        return written
    return ".".join(package[: len(package) - level + 1] + ([name] if name else []))


def relative_name(path: str, dotted: str) -> str:
    """A module's name from the file at `path`; absolute if they share no package."""
    package, parts = _package(path), dotted.split(".")
    shared = len(posixpath.commonprefix([package, parts]))
    return "." * (len(package) - shared + 1) + ".".join(parts[shared:]) if shared else dotted


def _package(path: str) -> list[str]:
    parts = dotted_name(path).split(".")
    return parts if path.endswith("/__init__.py") else parts[:-1]


def find_module(tree: Tree, importer: str, written: str) -> ModuleLocation:
    """The module that an absolute or relative name means in the file `importer`."""
    dotted = written.lstrip(".")
    stem, folder = dotted.replace(".", "/"), posixpath.dirname(importer)
    if level := len(written) - len(dotted):
        for _ in range(level - 1):
            folder = posixpath.dirname(folder)
        return module_at(tree, posixpath.join(folder, stem).rstrip("/"))
    if dotted.partition(".")[0] in sys.stdlib_module_names:
        return module_at(tree, f"src/{stem}", stem)
    own = [root.stem_of(dotted) for root in [*tree.roots.around(importer), _beside(tree, importer)]]
    found = module_at(tree, *dict.fromkeys(filter(None, own)))
    if found.path or not (others := tree.roots.beside(importer)):
        return found
    if path := tree.imported_path(dotted, importer):
        return module_at(tree, _stem_of(path))
    return ModuleLocation("", (*found.folders, *filter(None, (o.stem_of(dotted) for o in others))))


def _beside(tree: Tree, path: str) -> Root:
    """Python puts a script's folder on the path, and pytest the one above a test's package."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in tree:
        folder = posixpath.dirname(folder)
    return Root(folder)


def _stem_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


def module_at(tree: Tree, *stems: str) -> ModuleLocation:
    """The first module at any of these paths without `.py`."""
    for stem in stems:
        if path := tree.module_at(stem):
            return ModuleLocation(path, (stem,))
    return ModuleLocation("", stems)


def home_root(tree: Tree, path: str) -> Root:
    """The root from which a file is imported: the deepest that holds it and is no package."""
    holding = [root for root in tree.roots.around(path) if root.name_of(path)]
    outside_packages = [
        root
        for root in holding
        if root.package or root.folder == "src" or f"{root.folder}/__init__.py" not in tree
    ]
    return max(outside_packages, key=lambda root: len(root.folder), default=Root(""))


def import_name(tree: Tree, path: str) -> str:
    """The name that imports a file: `core.db` for `libs/core/src/core/db.py` in a workspace."""
    return home_root(tree, path).name_of(path) or dotted_name(path)


def name_like(tree: Tree, path: str, written: str, other: str) -> str:
    """The name of the file `path` for code that imports the file `other` as `written`."""
    folder = f"/{_stem_of(other)}".removesuffix(f"/{written.replace('.', '/')}")
    is_same_home = home_root(tree, path) == home_root(tree, other)
    return (is_same_home and Root(folder[1:]).name_of(path)) or import_name(tree, path)


def share_package(tree: Tree, path: str, other: str) -> bool:
    """Whether two files lie in one top-level package, so that a relative import joins them."""
    tops = {
        (home_root(tree, file), import_name(tree, file).partition(".")[0]) for file in (path, other)
    }
    return len(tops) == 1


class Modules:
    """Answers questions about a tree's imports, and parses each module at most once."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.syntax, self.sites = cache(self._parse), cache(self._find_sites)
        self.inner_names = cache(self._find_inner_names)

    def _parse(self, path: str) -> ast.Module:
        module = self.tree.module(path)
        return parse(module.text if module else "")

    def _find_sites(self, path: str, nested: bool = False) -> list[ImportSite]:
        return list(import_sites(path, self.syntax(path).body, nested))

    def imports(self, path: str, nested: bool = False) -> list[Imported]:
        return [site.imported for site in self.sites(path, nested)]

    def binds(self, path: str) -> set[str]:
        return bound_names(self.syntax(path).body)

    def exports(self, path: str) -> set[object]:
        return {entry.value for entry in exported(self.syntax(path))}

    def path_of(self, importer: str, dotted: str) -> str | None:
        """The project's module that a dotted name means in the file `importer`."""
        return (dotted and find_module(self.tree, importer, dotted).path) or None

    def provider(self, importer: str, imported: Imported) -> str | None:
        """The project's module that an import takes its name from, if any."""
        return self.path_of(importer, imported.dotted) or self.path_of(importer, imported.origin)

    def name_for(self, importer: str, path: str) -> str:
        """The absolute name by which one file should import another, spelled as its imports are."""
        examples = [
            (name, found)
            for imported in self.imports(importer, nested=True)
            for name in (imported.origin, imported.dotted)
            if not imported.relative and (found := self.path_of(importer, name))
        ]
        if not examples:
            return import_name(self.tree, path)
        nearest = max(examples, key=lambda pair: len(posixpath.commonpath([pair[1], path])))
        return name_like(self.tree, path, *nearest)

    def import_from(self, importer: str, path: str, name: str, relative: bool) -> Imported:
        """An import of a name of the file `path`. It is `relative` only where that can be."""
        if relative and importer != path and share_package(self.tree, importer, path):
            return Imported(dotted_name(path), name, relative=True)
        return Imported(self.name_for(importer, path), name)

    def import_of(self, importer: str, path: str, relative: bool) -> Imported:
        """An import of the module at `path`, under a name that nothing in the importer has."""
        whole = self.import_from(importer, path, "", relative)
        package, _, last = whole.origin.rpartition(".")
        is_taken = not self.is_free(importer, last)
        if (
            is_taken
            and not whole.relative
            and self.may_import_package(importer, whole.origin.partition(".")[0])
        ):
            return Imported("", whole.origin)
        numbered = (f"{last}_module{number or ''}" for number in itertools.count())
        name = next(
            name for name in itertools.chain([last], numbered) if self.is_free(importer, name)
        )
        return Imported(package, last, None if name == last else name, whole.relative)

    def carried(self, imported: Imported, old: str, new: str) -> Imported:
        """An import of the file `old`, as the file `new` must write it to mean the same."""
        if not imported.relative or share_package(self.tree, old, new):
            return imported
        # A relative origin is held under its record name, which may start above the root.
        above = dotted_name(old).removesuffix(import_name(self.tree, old))
        return imported._replace(origin=imported.origin.removeprefix(above), relative=False)

    def _find_inner_names(self, path: str) -> set[str]:
        """The names that a module's functions, classes and comprehensions bind."""
        top, regions = analyse(self.syntax(path).body)
        scopes = {region.scope for region in regions} - {top}
        return {name for scope in scopes for name in scope.bindings}

    def is_unused(self, path: str, name: str) -> bool:
        """Whether a module neither binds nor reads a name at its top level."""
        return name not in self.binds(path) | needed_names(self.syntax(path).body)

    def is_free(self, path: str, name: str) -> bool:
        """Whether a module could bind a name, and mean that by it in each of its functions."""
        return self.is_unused(path, name) and name not in self.inner_names(path)

    def may_import_package(self, path: str, name: str) -> bool:
        """Whether `import name.x` would give a module that package everywhere, and hide nothing."""
        has_it = any(one.bound == one.meaning == name for one in self.imports(path))
        return name not in self.inner_names(path) and (has_it or self.is_unused(path, name))

    def loaded_by(self, path: str) -> Iterator[str]:
        """The modules that run when this one is imported."""
        for site in import_sites(path, self.syntax(path).body, skip=is_main_guard):
            provider = None if site.imported.for_typing else self.provider(path, site.imported)
            if provider and provider != path:
                yield provider
                folder = posixpath.dirname(provider)
                while folder and not path.startswith(f"{folder}/"):
                    if f"{folder}/__init__.py" in self.tree:
                        yield f"{folder}/__init__.py"
                    folder = posixpath.dirname(folder)

    def chain(self, start: str, goal: str) -> list[str] | None:
        """The shortest run of imports by which importing `start` loads `goal`."""
        chains, pending = {start: [start]}, deque([start])
        while pending and goal not in chains:
            path = pending.popleft()
            for loaded in self.loaded_by(path):
                if loaded not in chains:
                    chains[loaded] = [*chains[path], loaded]
                    pending.append(loaded)
        return chains.get(goal)
