"""Read import statements, find the files that they mean, and follow them from module to module."""

import ast
import posixpath
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from stuart.analysis.names import BLOCKS, bound_names, exported, is_main_guard, is_type_checking
from stuart.analysis.scopes import Definition, Import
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
        origin = relative_name(path, self.origin) if self.relative else self.origin
        return f"from {origin} import {self.item}"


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
    # Python puts a script's folder on the path, and pytest the one above a test's package.
    while folder and f"{folder}/__init__.py" in tree:
        folder = posixpath.dirname(folder)
    return module_at(tree, f"src/{stem}", stem, posixpath.join(folder, stem))


def module_at(tree: Tree, *stems: str) -> ModuleLocation:
    """The first module at any of these paths without `.py`. A package wins over a plain module."""
    for stem in stems:
        for path in (posixpath.join(stem, "__init__.py"), f"{stem}.py"):
            if path in tree:
                return ModuleLocation(path, (stem,))
    return ModuleLocation("", stems)


class Modules:
    """Answers questions about a tree's imports, and parses each module at most once."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.syntax, self.sites = cache(self._parse), cache(self._find_sites)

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
