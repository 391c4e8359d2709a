"""One opening of the editor: a folder of buffers, kept until all that was typed is taken in."""

import json
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stuart.editable.buffers import Buffer, Excerpts, WholeFile
from stuart.editable.choosing import Choice
from stuart.errors import Refused, StuartError
from stuart.layout import Layout, write_atomically
from stuart.records.model import File, Module
from stuart.records.tree import Tree
from stuart.workspace.draft_file import decoded, encoded

_FOLDER = "editable"
_NOTE = "session.json"
_KEEP_UNTOUCHED_S = 7 * 24 * 3600


@dataclass
class EditorSession:
    """`taken` are the files as the buffers had them when they were last taken in.

    The next save is the difference from those, so that what others changed since is left alone.
    """

    folder: Path
    choice: Choice
    taken: Tree

    @classmethod
    def start(cls, layout: Layout, choice: Choice) -> "EditorSession":
        for old in cls.kept(layout):
            if time.time() - old.touched > _KEEP_UNTOUCHED_S and not old.has_edits:
                old.remove()
        session = cls(layout.scratch(_FOLDER) / os.urandom(3).hex(), choice, Tree.of())
        for buffer, place in zip(session.buffers, session.paths, strict=True):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(buffer.data)
        session.note_taken(session.opened)
        return session

    @classmethod
    def kept(cls, layout: Layout) -> list["EditorSession"]:
        return [cls._load(note) for note in (layout.state / _FOLDER).glob(f"*/{_NOTE}")]

    @classmethod
    def resume(cls, layout: Layout, names: Sequence[str] = ()) -> "EditorSession":
        """The latest that has edits, of those opened with these names or holding these buffers."""
        kept = [one for one in cls.kept(layout) if all(map(one._answers_to, names))]
        if not kept:
            about = f" for {', '.join(names)}" if names else ""
            raise Refused(f"No buffer is kept{about}. Open one with `stuart editable NAME`.")
        return max(kept, key=lambda one: (one.has_edits, one.touched))

    @cached_property
    def opened(self) -> Tree:
        return Tree.of(one for one in self.choice.files.values() if one.path not in self.choice.new)

    @cached_property
    def buffers(self) -> list[Buffer]:
        files, positions = self.choice.files.values(), self.choice.positions
        parts = [one for one in files if one.path in positions and isinstance(one, Module)]
        whole: list[Buffer] = [WholeFile(one) for one in files if one.path not in positions]
        return [Excerpts(parts, positions), *whole] if parts else whole

    @cached_property
    def paths(self) -> list[Path]:
        return [self.folder / buffer.name for buffer in self.buffers]

    @cached_property
    def first_contents(self) -> list[bytes | None]:
        return [buffer.data for buffer in self.buffers]

    @property
    def has_edits(self) -> bool:
        return self.contents() != self.first_contents

    @property
    def touched(self) -> float:
        return max(one.stat().st_mtime for one in [self.folder, *self.paths] if one.exists())

    def contents(self) -> list[bytes | None]:
        """None for a buffer that is missing, as it is for an instant while some editors save."""
        return list(map(_read, self.paths))

    def edited(self, contents: Sequence[bytes | None], tree: Tree) -> Tree:
        """The opened files as the buffers now have them."""
        files: list[File] = []
        for buffer, place, data, first in zip(
            self.buffers, self.paths, contents, self.first_contents, strict=True
        ):
            if data is None:
                raise Refused(f"{place} is gone. Save it again from your editor.")
            files += buffer.read(data, tree) if data != first else []
        return self.opened.changed({file.path: file for file in files})

    def note_taken(self, taken: Tree) -> None:
        self.taken, choice = taken, self.choice
        note = vars(choice) | {
            "files": encoded(choice.files.values()),
            "taken": encoded(taken.files()),
        }
        write_atomically(self.folder / _NOTE, json.dumps(note).encode())

    def remove(self) -> None:
        (self.folder / _NOTE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answers_to(self, name: str) -> bool:
        endings = (f":{name}", f".{name}")
        is_named = any(one == name or one.endswith(endings) for one in self.choice.names)
        return is_named or name in self.choice.files or Path(name).resolve() in self.paths

    @classmethod
    def _load(cls, place: Path) -> "EditorSession":
        try:
            note = json.loads(place.read_bytes())
            files = {file.path: file for file in decoded(note.pop("files"))}
            taken = Tree.of(decoded(note.pop("taken")))
            return cls(place.parent, Choice(**note, files=files), taken)
        except (ValueError, LookupError, TypeError):
            raise StuartError(f"{place} is damaged. Delete that file to go on.") from None


def _read(place: Path) -> bytes | None:
    try:
        return place.read_bytes()
    except FileNotFoundError:
        return None
