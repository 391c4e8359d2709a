"""Write files into the tree that people read, one atomic rename each."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stuart.errors import Refused
from stuart.layout import STAGING, Layout
from stuart.records.model import File, Mode
from stuart.records.tree import Tree
from stuart.sync.scan import blocking_parent, read_entry


def overwritten_by(layout: Layout, old: Tree, new: Tree, paths: Iterable[str]) -> list[str]:
    """The paths where going from `old` to `new` would overwrite a hand edit."""
    paths = list(paths)
    removed = {path for path in paths if path in old and path not in new}
    return [path for path in paths if _is_edited(layout.tree, old, new, path, removed)]


def _is_edited(folder: Path, old: Tree, new: Tree, path: str, removed: set[str]) -> bool:
    if parent := blocking_parent(folder, path):
        return path in new and parent not in removed
    if found := read_entry(folder, path):
        return found.stamp not in (old.stamp(path), new.stamp(path))
    if path in new and (folder / path).is_dir():
        inside = (file for file in (folder / path).rglob("*") if "__pycache__" not in file.parts)
        files = (file for file in inside if file.is_symlink() or file.is_file())
        return any(file.relative_to(folder).as_posix() not in removed for file in files)
    # Deleting a file by hand is an edit too.
    return path in old and path in new and folder.is_dir()


def write_paths(layout: Layout, tree: Tree, paths: Iterable[str]) -> None:
    """Make these paths on disk as they are in `tree`, removing those it lacks."""
    paths = list(paths)
    layout.tree.mkdir(exist_ok=True)
    for path in paths:
        if path not in tree and read_entry(layout.tree, path):
            _remove(layout.tree, path)
    staging = layout.scratch(STAGING)
    staging.unlink(missing_ok=True)
    ready: set[str] = set()
    for file in tree.files(paths):
        if (parent := file.path.rpartition("/")[0]) not in ready:
            if blocker := blocking_parent(layout.tree, file.path):
                raise Refused(f"{file.path} cannot be written: {blocker} is not a folder. Move it.")
            (layout.tree / parent).mkdir(parents=True, exist_ok=True)
            ready.add(parent)
        _write(layout, file, staging)


def make_read_only(layout: Layout, paths: Iterable[str]) -> None:
    """Remove write permission from rendered files. Git gives it back at each checkout."""
    if layout.in_place:
        return
    for path in paths:
        place = os.path.join(layout.tree, path)
        with suppress(FileNotFoundError, NotADirectoryError):
            mode = os.lstat(place).st_mode
            if stat.S_ISREG(mode) and mode & 0o222 and not blocking_parent(layout.tree, path):
                os.chmod(place, mode & ~0o222)


def _write(layout: Layout, file: File, staging: Path) -> None:
    place = os.path.join(layout.tree, file.path)
    try:
        existing = os.lstat(place).st_mode
    except FileNotFoundError:
        existing = 0
    if stat.S_ISDIR(existing):
        _remove_if_empty(Path(place))
    if file.mode is Mode.LINK:
        os.symlink(file.data, staging)
    else:
        executable = file.mode is Mode.EXECUTABLE
        permissions = (0o666 if layout.in_place else 0o444) | (0o111 if executable else 0)
        with open(os.open(staging, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as out:
            out.write(file.data)
        if layout.in_place and stat.S_ISREG(existing) and bool(existing & 0o100) == executable:
            staging.chmod(stat.S_IMODE(existing))
    os.replace(staging, place)


def _remove(folder: Path, path: str) -> None:
    (folder / path).unlink()
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            _remove_if_empty(folder / parent)


def _remove_if_empty(folder: Path) -> None:
    if os.listdir(folder) == ["__pycache__"]:
        shutil.rmtree(folder / "__pycache__")
    folder.rmdir()
