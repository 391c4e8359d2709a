"""One process's work folders, in the user's cache, where the project's tools never look."""

import fcntl
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

import platformdirs

from stuart.errors import StuartError
from stuart.execution.worktree import make_folder, remove
from stuart.layout import Layout
from stuart.records.model import digest_of

_OWNER = "project"


class Slot:
    """The first numbered folder that no other process has locked. Its files are reused."""

    def __init__(self, layout: Layout):
        try:
            work = _work_folder(layout)
            for number in count():
                self.path = make_folder(work / str(number))
                self._lock = os.open(self.path, os.O_RDONLY)
                try:
                    fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    os.close(self._lock)
        except OSError as error:
            raise StuartError(
                f"Cannot make a work tree in {error.filename}: {error.strerror}.",
                "Make it writable.",
            ) from error

    @property
    def is_held(self) -> bool:
        """False once the folder has been deleted, which a user may do at any time."""
        return self.path.is_dir() and os.path.samestat(self.path.stat(), os.fstat(self._lock))

    def folder(self, name: str) -> Path:
        return make_folder(self.path / name)

    def release(self) -> None:
        os.close(self._lock)


def remove_work_folders(layout: Layout) -> None:
    """They are made again on demand. One that another process is using is left."""
    for folder in _work_folder(layout).glob("[0-9]*"):
        lock = os.open(folder, os.O_RDONLY)
        try:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(folder)
        finally:
            os.close(lock)


def _work_folder(layout: Layout) -> Path:
    root, inside = layout.root.resolve(), layout.state / "work"
    cache = platformdirs.user_cache_path("stuart").resolve() / "work"
    work = cache / digest_of(bytes(root))[:16]
    if not (work / _OWNER).is_symlink():
        try:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            work.mkdir(exist_ok=True)
        except OSError:
            # A container's user may have no home folder.
            return make_folder(layout.scratch("work").parent.resolve() / "work")
        # Another process may be doing the same.
        with suppress(OSError, StuartError):
            (work / _OWNER).symlink_to(root)
            _remove_abandoned(cache)
            if not layout.state.is_symlink() and os.path.lexists(inside):
                remove(inside)
    return work


def _remove_abandoned(cache: Path) -> None:
    """The folders of projects that are gone."""
    for work in cache.iterdir():
        if (work / _OWNER).is_symlink() and not (work / _OWNER).exists():
            remove(work)
