"""Mend the names that a change left undefined, where there is no doubt about what was meant."""

from collections.abc import Iterator

from stuart.analysis.imports import Imported
from stuart.analysis.modules import Modules
from stuart.edit.edit import Edit, edit_of
from stuart.edit.places import own_packages
from stuart.edit.rewrite.body import body_of
from stuart.edit.rewrite.imports import add_imports
from stuart.edit.rewrite.placing import Placer
from stuart.edit.rewrite.text import rewritten
from stuart.records.lint import is_surely_no_worse, newly_undefined
from stuart.records.model import File, Module
from stuart.records.tree import Tree


def mend_names(base: Tree, tree: Tree) -> Edit:
    """Import a name that just one module imported from defines; move up one defined too late."""
    modules = Modules(tree)
    changes: dict[str, File | None] = {}
    for file in tree.files(base.differences(tree)):
        path, before = file.path, base.module(file.path)
        if not isinstance(file, Module) or is_surely_no_worse(before, file):
            continue
        if not (names := {use.name for use in newly_undefined(before, file)}):
            continue
        late = names & modules.binds(path)
        found = (set(_imports_of(name, modules, path)) for name in sorted(names - late))
        wanted = [sources.pop() for sources in found if len(sources) == 1]
        mended = _reordered(file, late) if late else file
        changes[path] = add_imports(mended, wanted, own_packages(tree, path))
    return edit_of(tree, changes, "")


def _reordered(module: Module, names: set[str]) -> Module:
    body = body_of(module)
    placer = Placer(body)
    placer.move_needs_up([block for block in body.blocks if placer.needs(block) & names])
    return rewritten(module, body.text)


def _imports_of(name: str, modules: Modules, path: str) -> Iterator[Imported]:
    for imported in modules.imports(path):
        source = None if imported.for_typing else modules.path_of(path, imported.origin)
        if source and source != path and modules.tree.find(modules.tree.name_of(source, name)):
            yield Imported(imported.origin, name, relative=imported.relative)
