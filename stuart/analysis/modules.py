"""What a tree's modules bind and import, and how one should import another."""

import ast
import itertools
import posixpath
from collections import deque
from collections.abc import Iterator
from functools import cache

from stuart.analysis.imports import Imported, ImportSite, import_sites
from stuart.analysis.locating import above_root, find_module, import_name, name_like, share_package
from stuart.analysis.names import (
    bound_names,
    exported,
    is_main_guard,
    needed_names,
)
from stuart.analysis.scopes import analyse
from stuart.records.syntax import parse
from stuart.records.tree import Tree, dotted_name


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

    def imports_relatively(self, path: str) -> bool:
        return any(imported.relative for imported in self.imports(path))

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
        if relative and share_package(self.tree, importer, path):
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
        above = above_root(self.tree, old)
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
        has_it = any(imported.bound == imported.meaning == name for imported in self.imports(path))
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
