"""Tell which files still equal the database without reading them, by their size and times."""

import os
import stat
import time
from collections.abc import Container
from contextlib import suppress

from stuart.layout import Layout, write_atomically
from stuart.records.paths import folders_of
from stuart.records.tree import Tree

_NOTES = "unchanged"
# A file system's clock may be this coarse, so a newer file could change and keep its times.
_SETTLED_NS = 2 * 10**9


class UnchangedFiles:
    """Made before the folder is read. `paths` equalled `tree` once, and were not touched since.

    A note is a line that must match in full, so a damaged one only has its file read again.
    """

    def __init__(self, layout: Layout, tree: Tree) -> None:
        self._layout, self._notes = layout, _notes_of(str(layout.tree), tree)
        saved = set()
        with suppress(OSError):
            saved = set(os.fsdecode((layout.state / _NOTES).read_bytes()).split("\0"))
        self.paths = {path for path, note in self._notes.items() if note in saved}

    def save(self, differing: Container[str]) -> None:
        """Note the files that were read, and found equal to the tree."""
        notes = [note for path, note in self._notes.items() if path not in differing]
        if len(notes) > len(self.paths):
            with suppress(OSError):
                write_atomically(self._layout.scratch(_NOTES), os.fsencode("\0".join(notes)))


def _notes_of(folder: str, tree: Tree) -> dict[str, str]:
    # A folder that has become a link leads to files that are not the tree's.
    if not all(_is_folder(f"{folder}/{path}") for path in folders_of(tree.stamps)):
        return {}
    notes, settled = {}, time.time_ns() - _SETTLED_NS
    for path, (digest, mode) in tree.stamps.items():
        try:
            status = os.lstat(f"{folder}/{path}")
        except OSError:
            continue
        # No program can set the time of the last change of status.
        if (changed := status.st_ctime_ns) < settled:
            state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {changed}"
            notes[path] = f"{state} {digest + mode} {path}"
    return notes


def _is_folder(place: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(place).st_mode)
    except OSError:
        return False
