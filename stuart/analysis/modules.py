"""How the modules of one tree import each other."""

import ast
import posixpath
from collections import deque
from collections.abc import Iterator
from functools import cache

from stuart.analysis.imports import Imported, ImportSite, find_module, import_sites
from stuart.analysis.names import bound_names, exported, is_main_guard
from stuart.records.syntax import parse
from stuart.records.tree import Tree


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
