"""Which file an import means, and by which name a file is imported."""

import posixpath
import sys
from typing import NamedTuple

from stuart.records.roots import Root, module_stem
from stuart.records.tree import Tree, dotted_name


class ModuleLocation(NamedTuple):
    """A module's file, and the folders in which its submodules may lie.

    `path` is empty for a namespace package, and for a module from outside the project.
    """

    path: str
    folders: tuple[str, ...]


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
        return module_at(tree, module_stem(path))
    return ModuleLocation("", (*found.folders, *filter(None, (o.stem_of(dotted) for o in others))))


def _beside(tree: Tree, path: str) -> Root:
    """Python puts a script's folder on the path, and pytest the one above a test's package."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in tree:
        folder = posixpath.dirname(folder)
    return Root(folder)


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


def above_root(tree: Tree, path: str) -> str:
    """The start of a file's name in records that imports leave out, such as `libs.core.src.`."""
    return dotted_name(path).removesuffix(import_name(tree, path))


def name_like(tree: Tree, path: str, written: str, other: str) -> str:
    """The name of the file `path` for code that imports the file `other` as `written`."""
    folder = f"/{module_stem(other)}".removesuffix(f"/{written.replace('.', '/')}")
    is_same_home = home_root(tree, path) == home_root(tree, other)
    return (is_same_home and Root(folder[1:]).name_of(path)) or import_name(tree, path)


def share_package(tree: Tree, path: str, other: str) -> bool:
    """Whether two files lie in one top-level package, so that a relative import joins them."""
    tops = {
        (home_root(tree, file), import_name(tree, file).partition(".")[0]) for file in (path, other)
    }
    return len(tops) == 1
