"""Check and choose the paths of new files."""

import keyword
import re

from stuart.analysis.locating import home_root, import_name
from stuart.edit.rewrite.imports import IsLocal
from stuart.errors import Refused
from stuart.records.model import File, Mode, Module
from stuart.records.paths import MAX_FILES, folders_of, is_secret, path_problem
from stuart.records.roots import LOOSE_FOLDERS, Root
from stuart.records.split import empty_module
from stuart.records.tree import Tree, dotted_name

_FILE_TYPES = {"md", "rst", "txt", "toml", "cfg", "ini", "json", "yaml", "yml", "csv", "pyi"}


def check_new_path(tree: Tree, path: str) -> None:
    """Refuse a path that cannot be added to the tree."""
    if problem := path_problem(path) or _clash(tree, path):
        raise Refused(f"Cannot write {path[:300]!r}: {problem}. Choose another path.")
    if is_secret(path):
        raise Refused(f"{path} is a file for secrets, which Stuart never stores. Leave it out.")


def _clash(tree: Tree, path: str) -> str | None:
    if any(not character.isprintable() or character == "\\" for character in path):
        return "it holds a backslash or a control character"
    if re.match(r"(~|[A-Za-z]:)/", path):
        return "it is not a path from the tree's root"
    inner = path.removeprefix("rendered/")
    if inner != path and not _has_folder(tree, "rendered"):
        return f"paths start inside rendered/, so this one is {inner[:300]}"
    for folder in sorted(folders_of([path])):
        if stamp := tree.stamp(folder):
            return f"{folder} is a {'link' if stamp.mode is Mode.LINK else 'file'}, not a folder"
    if len(tree.stamps) >= MAX_FILES:
        return f"the project is at the limit of {MAX_FILES} files"
    parts = path.split("/")
    top = parts[0].casefold()
    for other in tree.stamps:
        if other.casefold().startswith(top):
            for depth, (ours, theirs) in enumerate(zip(parts, other.split("/"), strict=False), 1):
                if ours != theirs:
                    if ours.casefold() == theirs.casefold():
                        existing = "/".join(other.split("/")[:depth])
                        return f"it differs from {existing} only by case"
                    break
            else:
                return "it is a folder"
    return None


def is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def module_path_for(tree: Tree, name: str) -> str:
    """The path at which a module that does not exist yet belongs."""
    name = name.removeprefix("./")
    if name.endswith(".py"):
        return name
    package, _, last = name.rpartition(".")
    is_file_name = package and last in _FILE_TYPES and not tree.module_path(package)
    if is_file_name or not all(map(is_name, name.split("."))):
        raise Refused(
            f"{name[:300]!r} is not a module. Give a dotted name such as shop.cart or a path that "
            "ends in .py; for any other file, use put_file."
        )
    stem = _root_for(tree, name).stem_of(name) or ""
    return f"{stem}/__init__.py" if _has_folder(tree, stem, ".py") else f"{stem}.py"


def _root_for(tree: Tree, name: str) -> Root:
    """The root that has most of a module's packages, or else the one where a new one belongs."""
    parts = name.split(".")
    is_loose = parts[0] in LOOSE_FOLDERS | {"conftest", "setup", "src"} or name.startswith("test_")
    roots = [Root("src"), Root("")] if is_loose else tree.roots.around("") + tree.roots.beside("")
    for end in range(len(parts), 0, -1):
        for root in roots:
            if (folder := root.stem_of(".".join(parts[:end]))) and _has_folder(tree, folder):
                return root
    return Root("src" if not is_loose and _has_folder(tree, "src", ".py") else "")


def new_module(tree: Tree, path: str) -> tuple[Module, dict[str, File | None]]:
    """An empty module at a new path, and the `__init__.py` files that it needs."""
    check_new_path(tree, path)
    packages: dict[str, File | None] = {}
    in_package, home = False, home_root(tree, path)
    above = folders_of([f"{home.folder}/-" if not home.package else home.folder])
    for folder in sorted(folders_of([path]) - above):
        if f"{folder}.py" in tree and f"{folder}/__init__.py" not in tree:
            raise Refused(
                f"{dotted_name(folder)} is a module, so it cannot hold {path}. Choose another "
                f"name; a definition in it is named {dotted_name(folder)}:name."
            )
        marker, name = f"{folder}/__init__.py", folder.rpartition("/")[2]
        if marker in tree or marker == path:
            in_package = True
        elif not is_name(name):
            continue
        elif not in_package and name in LOOSE_FOLDERS:
            break
        elif not _has_folder(tree, folder, ".py"):
            packages[marker], in_package = empty_module(marker), True
    return empty_module(path), packages


def _has_folder(tree: Tree, folder: str, suffix: str = "") -> bool:
    return any(path.startswith(f"{folder}/") and path.endswith(suffix) for path in tree.stamps)


def own_packages(tree: Tree, path: str) -> IsLocal:
    """A test of whether a top-level package is the project's own, for the module at `path`."""
    own = import_name(tree, path).partition(".")[0]
    return lambda top: top == own or tree.imported_path(top, path) is not None
