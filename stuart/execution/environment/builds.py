"""The environments that Stuart has built for a project, kept in the user's cache folder.

They lie outside the project, so that a clone cannot supply one. A build counts only once its
record is written, which is the last step.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from stuart.errors import StuartError
from stuart.execution.environment.inputs import inputs_of
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind
from stuart.execution.worktree import remove
from stuart.layout import Layout, write_atomically
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

_RECORD = "build.json"
_BUILDS_KEPT = 6


@dataclass(frozen=True)
class Build:
    """An environment, or what `theirs`, the person's own, lacks or has at another version.

    `place` is the tree's root as the build saw it, and `outputs` are the files that it made there.
    `read` and `versioned` are inputs that it was seen to open. `left_out` could not be installed.
    """

    folder: str
    place: str
    conditions: str
    theirs: str | None
    kind: str
    inputs: dict[str, str] = field(default_factory=dict)
    read: list[str] = field(default_factory=list)
    versioned: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @cached_property
    def venv(self) -> Interpreter:
        return Interpreter.at(Path(self.folder, "venv/bin/python"), InterpreterKind.MANAGED)

    @cached_property
    def site(self) -> Path:
        return next(Path(self.folder).glob("venv/lib/py*/site-packages"))

    @property
    def base(self) -> Interpreter | None:
        return Interpreter(Path(self.theirs), InterpreterKind(self.kind)) if self.theirs else None

    @cached_property
    def interpreter(self) -> Interpreter:
        base = self.base
        return Interpreter(base.python, base.kind, self.site) if base else self.venv

    @property
    def output_files(self) -> dict[str, Path]:
        return {path: Path(self.folder, "outputs", path) for path in self.outputs}

    def changed_inputs(self, tree: Tree) -> list[str]:
        now = inputs_of(tree, self.read, self.versioned)
        return sorted({path for path, _ in now.items() ^ self.inputs.items()})


def conditions_of(settings: "Settings", theirs: Interpreter | None) -> str:
    """All that decides a build, but for the tree."""
    chosen = (settings.extras, settings.groups, settings.packages, settings.build)
    return repr((chosen, theirs and theirs.fingerprint()))


class Builds:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._known: dict[Path, Build] = {}

    @cached_property
    def folder(self) -> Path:
        return platformdirs.user_cache_path("stuart").resolve() / "builds" / self._layout.identity

    def listed(self) -> list[Build]:
        """The finished builds whose interpreter is still there, the newest first."""
        found = []
        for record in sorted(self.folder.glob(f"[0-9]*/{_RECORD}"), reverse=True):
            with suppress(OSError, ValueError, TypeError, StopIteration):
                if record not in self._known:
                    self._known[record] = Build(**json.loads(record.read_bytes()))
                if self._known[record].interpreter.python.exists():
                    found.append(self._known[record])
        return found

    @contextmanager
    def new_folder(self) -> Iterator[Path]:
        """A folder to build in, by one process at a time. It goes unless `keep` is called."""
        from filelock import FileLock

        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"):
                folder = self.folder / str(time.time_ns())
                folder.mkdir()
                try:
                    yield folder
                finally:
                    self._prune()
        except OSError as error:
            problem = f"Cannot build in {self.folder}: {error.strerror}."
            raise StuartError(problem, "Make it writable, with room to spare.") from error

    def keep(self, build: Build) -> None:
        write_atomically(Path(build.folder, _RECORD), json.dumps(asdict(build)).encode())

    def mark_used(self, build: Build) -> None:
        with suppress(OSError):
            os.utime(build.folder)

    def drop(self, build: Build) -> None:
        with suppress(FileNotFoundError):
            Path(build.folder, _RECORD).unlink()
            remove(build.folder)

    def _prune(self) -> None:
        folders = sorted(self.folder.glob("[0-9]*"), key=lambda path: -path.stat().st_mtime_ns)
        kept = [folder for folder in folders if (folder / _RECORD).exists()][:_BUILDS_KEPT]
        for folder in set(folders) - set(kept):
            (folder / _RECORD).unlink(missing_ok=True)
            remove(folder)
