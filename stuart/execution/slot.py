"""One process's private folders under `.stuart/work/`."""

import fcntl
import os
from itertools import count
from pathlib import Path

from stuart.errors import StuartError
from stuart.layout import Layout


class Slot:
    """The first numbered folder that no other process has locked. Its files are reused."""

    def __init__(self, layout: Layout):
        try:
            work = _make_folder(_make_folder(layout.scratch("work").parent).resolve() / "work")
            for number in count():
                self.path = _make_folder(work / str(number))
                self._lock = os.open(self.path, os.O_RDONLY)
                try:
                    fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    os.close(self._lock)
        except OSError as error:
            raise StuartError(
                f"Cannot make a work tree in {layout.state}: {error.strerror}.", "Make it writable."
            ) from error

    @property
    def is_held(self) -> bool:
        """False once `.stuart/` has been deleted, which a user may do at any time."""
        return self.path.is_dir() and os.path.samestat(self.path.stat(), os.fstat(self._lock))

    def folder(self, name: str) -> Path:
        return _make_folder(self.path / name)

    def release(self) -> None:
        os.close(self._lock)


def _make_folder(path: Path) -> Path:
    # A clone could ship a link here, to have its target emptied.
    if path.is_symlink() or path.is_file():
        path.unlink()
    path.mkdir(exist_ok=True)
    return path
