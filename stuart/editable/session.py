"""One opening of the editor: a folder of buffers, kept until all that was typed is applied."""

import json
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stuart.edit.places import check_new_path, module_path_for, new_module
from stuart.editable.buffers import Buffer, Excerpts, WholeFile
from stuart.errors import Refused, StuartError
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.layout import Layout, write_atomically
from stuart.records.model import Blob, File, Mode, Module
from stuart.records.tree import Target, Tree
from stuart.workspace.draft import files_from_json, files_to_json

Contents = list[bytes | None]
"""The bytes of each buffer. None is a missing one: some editors delete a file to save it."""

_FOLDER = "editable"
_NOTE = "session.json"
_KEEP_UNTOUCHED_S = 7 * 24 * 3600
# `notes.md` could be a module in a package `notes`, but is not meant as one.
_FILE_SUFFIXES = {"md", "rst", "txt", "toml", "json", "yaml", "yml", "cfg", "ini", "csv", "html"}


@dataclass
class Choice:
    """What is open in the editor. A file that is listed in `positions` shows only those records.

    `new` files do not exist until something is typed into them.
    """

    names: list[str] = field(default_factory=list)
    files: dict[str, File] = field(default_factory=dict)
    positions: dict[str, list[int]] = field(default_factory=dict)
    new: list[str] = field(default_factory=list)


@dataclass
class EditorSession:
    """`applied` are the files as the buffers had them at the last save that was applied.

    The next save is the difference from those, so that what others changed since is left alone.
    """

    folder: Path
    choice: Choice
    applied: Tree

    @classmethod
    def start(cls, layout: Layout, choice: Choice) -> "EditorSession":
        for old in cls.kept(layout):
            if time.time() - old.touched > _KEEP_UNTOUCHED_S and not old.has_edits:
                old.remove()
        session = cls(layout.beside_draft(_FOLDER) / os.urandom(3).hex(), choice, Tree.of())
        for buffer, place in zip(session.buffers, session.paths, strict=True):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(buffer.data)
        session.mark_applied(session.opened)
        return session

    @classmethod
    def kept(cls, layout: Layout) -> list["EditorSession"]:
        return list(map(cls._load, (layout.draft_folder / _FOLDER).glob(f"*/{_NOTE}")))

    @classmethod
    def resume(cls, layout: Layout, names: Sequence[str] = ()) -> "EditorSession":
        """The latest kept session that matches the names, preferring one that has edits."""
        kept = [session for session in cls.kept(layout) if all(map(session._matches, names))]
        if not kept:
            about = f" for {', '.join(names)}" if names else ""
            raise Refused(f"No buffer is kept{about}. Open one with `stuart editable NAME`.")
        return max(kept, key=lambda session: (session.has_edits, session.touched))

    @cached_property
    def opened(self) -> Tree:
        return Tree.of(self.choice.files.values()).changed(dict.fromkeys(self.choice.new))

    @cached_property
    def buffers(self) -> list[Buffer]:
        files, positions = self.choice.files.values(), self.choice.positions
        parts = [file for file in files if file.path in positions and isinstance(file, Module)]
        whole: list[Buffer] = [WholeFile(file) for file in files if file.path not in positions]
        return [Excerpts(parts, positions), *whole] if parts else whole

    @cached_property
    def paths(self) -> list[Path]:
        return [self.folder / buffer.name for buffer in self.buffers]

    @cached_property
    def first_contents(self) -> Contents:
        return [buffer.data for buffer in self.buffers]

    @property
    def has_edits(self) -> bool:
        return self.contents() != self.first_contents

    @property
    def touched(self) -> float:
        return max(path.stat().st_mtime for path in [self.folder, *self.paths] if path.exists())

    def contents(self) -> Contents:
        return list(map(_read, self.paths))

    def edited(self, contents: Contents, tree: Tree) -> Tree:
        """The opened files as the buffers now have them."""
        files: list[File] = []
        for buffer, place, data, first in zip(
            self.buffers, self.paths, contents, self.first_contents, strict=True
        ):
            if data is None:
                raise Refused(f"{place} is gone. Save it again from your editor.")
            files += buffer.read(data, tree) if data != first else []
        return self.opened.changed({file.path: file for file in files})

    def mark_applied(self, applied: Tree) -> None:
        self.applied, choice = applied, self.choice
        note = vars(choice) | {
            "files": files_to_json(choice.files.values()),
            "taken": files_to_json(applied.files()),
        }
        write_atomically(self.folder / _NOTE, json.dumps(note).encode())

    def remove(self) -> None:
        (self.folder / _NOTE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _matches(self, name: str) -> bool:
        endings = (f":{name}", f".{name}")
        is_named = any(own == name or own.endswith(endings) for own in self.choice.names)
        return is_named or name in self.choice.files or Path(name).resolve() in self.paths

    @classmethod
    def _load(cls, place: Path) -> "EditorSession":
        try:
            note = json.loads(place.read_bytes())
            files = {file.path: file for file in files_from_json(note.pop("files"))}
            applied = Tree.of(files_from_json(note.pop("taken")))
            return cls(place.parent, Choice(**note, files=files), applied)
        except (ValueError, LookupError, TypeError):
            raise StuartError(f"{place} is damaged. Delete that file to go on.") from None


def _read(place: Path) -> bytes | None:
    try:
        return place.read_bytes()
    except FileNotFoundError:
        return None


def choose(tree: Tree, index: Index, names: Sequence[str]) -> Choice:
    """What to open for the names that a person gave. An unknown name may start a new file."""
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
    choice.positions = {
        path: shown for path, shown in choice.positions.items() if path not in whole
    }
    return choice


def _has_code(target: Target) -> bool:
    lines = (target.source or "").splitlines()
    return any(line.strip() and not line.lstrip().startswith("#") for line in lines)


def _target(tree: Tree, index: Index, name: str) -> Target:
    try:
        return locate(tree, index, name)
    except Refused as unknown:
        is_file_name = "/" not in name and any(path.endswith(f"/{name}") for path in tree.stamps)
        if ":" in name or index.named(tree, name) or is_file_name:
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


def _new_file(tree: Tree, name: str) -> File:
    stem, _, suffix = name.rpartition(".")
    is_path = "/" in name or (suffix in _FILE_SUFFIXES and not tree.module_path(stem))
    if name.endswith(".py") or not is_path:
        return new_module(tree, module_path_for(tree, name))[0]
    check_new_path(tree, name.removeprefix("./"))
    return Blob(name.removeprefix("./"), b"")
