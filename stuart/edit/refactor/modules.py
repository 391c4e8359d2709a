"""How the modules of one tree import each other."""

import ast
import posixpath
import sys
from collections import deque
from collections.abc import Iterator

from stuart.edit.rewrite.imports import Imported, ImportSite, import_sites
from stuart.edit.rewrite.names import bound_names, exported, is_main_guard
from stuart.records.syntax import parse
from stuart.records.tree import Tree


class Modules:
    """Parses each module at most once."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._syntax: dict[str, ast.Module] = {}
        self._sites: dict[tuple[str, bool], list[ImportSite]] = {}

    def syntax(self, path: str) -> ast.Module:
        if path not in self._syntax:
            module = self.tree.module(path)
            self._syntax[path] = parse(module.text if module else "")
        return self._syntax[path]

    def sites(self, path: str, nested: bool = False) -> list[ImportSite]:
        if (path, nested) not in self._sites:
            self._sites[path, nested] = list(import_sites(path, self.syntax(path).body, nested))
        return self._sites[path, nested]

    def binds(self, path: str) -> set[str]:
        return bound_names(self.syntax(path).body)

    def exports(self, path: str) -> set[object]:
        return {entry.value for entry in exported(self.syntax(path))}

    def exposes(self, path: str, name: str) -> bool:
        """Whether a star import of the module would bring the name."""
        return name in self.exports(path) if "__all__" in self.binds(path) else name[0] != "_"

    def path_of(self, importer: str, dotted: str) -> str | None:
        """The project's module that a dotted name means in the file `importer`."""
        path = self.tree.module_path(dotted) if dotted else None
        if path or not dotted or dotted.partition(".")[0] in sys.stdlib_module_names:
            return path
        # Python puts a script's folder on the path, and pytest the one above a test's package.
        folder = posixpath.dirname(importer)
        while folder and f"{folder}/__init__.py" in self.tree:
            folder = posixpath.dirname(folder)
        stem = posixpath.join(folder, dotted.replace(".", "/"))
        return next(
            (one for one in (f"{stem}/__init__.py", f"{stem}.py") if one in self.tree), None
        )

    def provider(self, importer: str, imported: Imported) -> str | None:
        """The module that must have run for an import to succeed."""
        return self.path_of(importer, imported.dotted) or self.path_of(importer, imported.origin)

    def loaded_by(self, path: str) -> Iterator[str]:
        """The modules that run when this one is imported."""
        nodes = [node for node in self.syntax(path).body if not is_main_guard(node)]
        for site in import_sites(path, nodes):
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
