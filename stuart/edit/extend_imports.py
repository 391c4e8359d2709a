"""Import a missing name, where the module's own imports leave no doubt about its source."""

from collections.abc import Iterator

from stuart.analysis.imports import Imported, Modules
from stuart.edit.edit import Edit, edit_of
from stuart.edit.places import own_packages
from stuart.edit.rewrite.imports import add_imports
from stuart.records.lint import newly_undefined
from stuart.records.model import File, Module
from stuart.records.tree import Tree


def extend_imports(base: Tree, tree: Tree) -> Edit:
    """For each newly undefined name that just one module imported from defines."""
    modules = Modules(tree)
    changes: dict[str, File | None] = {}
    for file in tree.files(base.differences(tree)):
        if isinstance(file, Module):
            names = sorted({use.name for use in newly_undefined(base.module(file.path), file)})
            found = (set(_imports_of(name, modules, file.path)) for name in names)
            if wanted := [sources.pop() for sources in found if len(sources) == 1]:
                changes[file.path] = add_imports(file, wanted, own_packages(tree, file.path))
    return edit_of(tree, changes, "")


def _imports_of(name: str, modules: Modules, path: str) -> Iterator[Imported]:
    for imported in modules.imports(path):
        source = None if imported.for_typing else modules.path_of(path, imported.origin)
        if source and source != path and modules.tree.find(modules.tree.name_of(source, name)):
            yield Imported(imported.origin, name, relative=imported.relative)
