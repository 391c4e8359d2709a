"""Files that tests need, but that no tree holds: secrets, submodules, and those asked for."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stuart.execution.plain_files import text_of
from stuart.git import GitError, Repository
from stuart.layout import GitFolders, Layout
from stuart.records.paths import MAX_FILE_BYTES, is_secret, path_problem
from stuart.records.tree import Tree

_SUBMODULE = "160000"
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?: #.*)?$)""",
    re.MULTILINE,
)
_SECRET_NAME = re.compile(r"PASS|PWD|SECRET|KEY|TOKEN|CREDENTIAL", re.IGNORECASE)
# A shorter value under a plain name, such as `localhost`, is needed to explain a failure.
_LONG_VALUE = 12


class FilesBeside:
    """Those of one folder of a repository. They are listed again when git's index changes."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._git = folder, GitFolders.around(folder)
        self._listed_at: object = None
        self._tracked: set[str] = set()
        self._submodules: dict[str, tuple[object, dict[str, Path]]] = {}

    @classmethod
    def of(cls, layout: Layout) -> list["FilesBeside"]:
        return [cls(folder.resolve()) for folder in (layout.origin, layout.tree) if folder]

    def secrets(self, tree: Tree) -> dict[str, Path]:
        self._list()
        absent = (path for path in self._tracked - tree.stamps.keys() if self._is_copyable(path))
        files = ((path, self._folder / path) for path in absent)
        return {
            path: file
            for path, file in files
            if not file.is_symlink() and is_secret(path, text_of(file).encode())
        }

    def submodules(self) -> dict[str, Path]:
        """The files of those that are checked out."""
        self._list()
        for path, (listed_at, _) in self._submodules.items():
            if (now := _index_state(GitFolders.around(self._folder / path))) != listed_at:
                self._submodules[path] = now, dict(self._files_of(path))
        return {path: at for _, files in self._submodules.values() for path, at in files.items()}

    def named(self, places: Iterable[str]) -> dict[str, Path]:
        """These files, and those in these folders."""
        starts = [self._folder / place for place in places if place]
        files = (file for start in starts for file in (start, *start.rglob("*")))
        found = {file.relative_to(self._folder).as_posix(): file for file in files}
        return {path: file for path, file in found.items() if self._is_copyable(path)}

    def _list(self) -> None:
        if (now := _index_state(self._git)) == self._listed_at:
            return
        self._listed_at, self._tracked, self._submodules = now, set(), {}
        if not (self._folder.is_dir() and shutil.which("git")):
            return
        with suppress(GitError):
            listing = Repository(self._folder).paths("ls-files", "--stage")
            for about, _, path in (row.partition("\t") for row in listing):
                if about.startswith(_SUBMODULE):
                    self._submodules[path] = None, {}
                else:
                    self._tracked.add(path)

    def _files_of(self, submodule: str) -> Iterator[tuple[str, Path]]:
        folder = self._folder / submodule
        if os.path.exists(folder / ".git"):
            with suppress(GitError):
                for name in Repository(folder).paths("ls-files", "--recurse-submodules"):
                    if self._is_copyable(path := f"{submodule}/{name}"):
                        yield path, self._folder / path

    def _is_copyable(self, path: str) -> bool:
        """A link on the way could lead to any of the user's files."""
        file = self._folder / path
        with suppress(OSError):
            if not path_problem(path) and file.parent.resolve() == file.parent:
                status = file.lstat()
                is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
                return is_file and status.st_size <= MAX_FILE_BYTES
        return False


def secrets_in(path: str, file: Path) -> Iterator[tuple[str, str]]:
    """What to mask in output, with a name for each: a `.env`'s values, or a key's whole text."""
    text = text_of(file).replace("\r\n", "\n")
    if "PRIVATE KEY" in text:
        yield path, text
    for found in _ASSIGNMENT.finditer(text) if is_secret(path) else ():
        name, value = found[1], "".join(found.groups("")[1:]).strip()
        is_hidden = _SECRET_NAME.search(name) or len(value) >= _LONG_VALUE
        yield name, value if is_hidden else found[0].strip()


def _index_state(git: GitFolders | None) -> object:
    with suppress(OSError):
        if git:
            status = (git.own / "index").stat()
            return git.own, status.st_ino, status.st_mtime_ns
    return None
