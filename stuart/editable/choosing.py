"""From the names that a person gives to what is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stuart.edit.places import check_new_path, module_path_for, new_module
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.records.model import Blob, File, Mode, Module
from stuart.records.tree import Target, Tree

# `notes.md` could be a module in a package `notes`, but is not meant as one.
_FILE_SUFFIXES = {"md", "rst", "txt", "toml", "json", "yaml", "yml", "cfg", "ini", "csv", "html"}


@dataclass
class Choice:
    """`files` are as they were opened. Those in `positions` show only those records.

    `new` files do not exist until something is typed into them.
    """

    names: list[str] = field(default_factory=list)
    files: dict[str, File] = field(default_factory=dict)
    positions: dict[str, list[int]] = field(default_factory=dict)
    new: list[str] = field(default_factory=list)


def choose(tree: Tree, index: Index, names: Sequence[str]) -> Choice:
    choice, whole = Choice(), set()
    for name in names:
        target = _target(tree, index, name)
        if target.file.mode is Mode.LINK:
            raise Refused(f"{target.path} is a link, which is never followed. Open its target.")
        if target.name not in choice.names:
            choice.names.append(target.name)
        if target.path not in tree and target.path not in choice.new:
            choice.new.append(target.path)
        choice.files[target.path] = target.file
        if target.position and _has_code(target):
            choice.positions.setdefault(target.path, []).append(target.position)
        else:
            whole.add(target.path)
    choice.positions = {path: at for path, at in choice.positions.items() if path not in whole}
    return choice


def _has_code(target: Target) -> bool:
    lines = (target.source or "").splitlines()
    return any(line.strip() and not line.lstrip().startswith("#") for line in lines)


def _target(tree: Tree, index: Index, name: str) -> Target:
    try:
        return locate(tree, index, name)
    except Refused as unknown:
        if ":" in name or index.named(tree, name) or _is_file_name(tree, name):
            raise
        if name.isidentifier() and index.names_like(tree, name):
            raise Refused(f"{unknown} To start a module, give its path: {name}.py.") from None
        try:
            file = _new_file(tree, name)
        except Refused:
            if "/" in name or name.endswith(".py"):
                raise
            raise unknown from None
    named = tree.changed({file.path: file}).name_of(file.path)
    return Target(named if isinstance(file, Module) else file.path, file)


def _is_file_name(tree: Tree, name: str) -> bool:
    """`cart.py`, where several folders have one."""
    return "/" not in name and any(path.endswith(f"/{name}") for path in tree.stamps)


def _new_file(tree: Tree, name: str) -> File:
    stem, _, suffix = name.rpartition(".")
    is_path = "/" in name or (suffix in _FILE_SUFFIXES and not tree.module_path(stem))
    if name.endswith(".py") or not is_path:
        return new_module(tree, module_path_for(tree, name))[0]
    check_new_path(tree, name.removeprefix("./"))
    return Blob(name.removeprefix("./"), b"")
