"""Pack the versions of the database that git keeps loose, each of which is a whole copy.

Git counts loose objects and not their bytes, so it would wait for about a thousand commits. No
other object is touched. A file is deleted only once a new pack holds all that it held, whether or
not anything refers to that, so a kill or another git loses nothing.
"""

import logging
import os
import re
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from stuart.debug import log
from stuart.git import GitError, Repository
from stuart.layout import write_atomically
from stuart.store.database import SQLITE_HEADER

_logger = logging.getLogger(__name__)
PACK_FROM_VERSIONS = 8
# A long backlog is worked off over several commits.
_MOST_VERSIONS = 32
_SMALLEST_BYTES = 32 << 10
# A pack joins the newer ones until it has this many times their versions. Each pack holds one whole
# copy, and each join lengthens the chains of deltas: this keeps both logarithmic.
_JOIN_RATIO = 4
# Git's default. A clone or `git gc` would cut a longer chain, and store a whole copy there.
_LONGEST_CHAIN = 50
# After this long, git too takes a `gc.pid` for the leftover of a kill.
_MAINTENANCE_SECONDS = 12 * 3600
# After each commit, git briefly takes its lock to see whether any maintenance is due.
_PATIENCE_SECONDS = 0.5
_OWN_PACKS = "stuart-packs"
_KEPT_BY_STUART = b"stuart\n"
# In git's order, for adding and for deleting: it ignores an index whose pack is gone.
_SUFFIXES = (".pack", ".rev", ".idx")


def pack_database_versions(repository: Repository) -> None:
    """Never raises: what cannot be packed now stays loose, and the next commit tries again."""
    try:
        objects = repository.own_file("objects")
        loose = _loose_versions(objects)
        if len(loose) >= PACK_FROM_VERSIONS and _allows_maintenance(repository):
            with FileLock(objects.with_name(f"{_OWN_PACKS}.lock"), timeout=0):
                _Packer(repository, objects).pack(loose[-_MOST_VERSIONS:])
    except (GitError, OSError) as error:
        log(_logger, f"the database's versions were not packed: {error}")


def _loose_versions(objects: Path) -> list[Path]:
    """Oldest first. A pull, a rebase or a stash leaves them too, so they are known by content."""
    found = []
    for folder in objects.glob("[0-9a-f][0-9a-f]"):
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError, zlib.error):
                status, is_object = entry.stat(), entry.name.isalnum()
                if is_object and status.st_size >= _SMALLEST_BYTES and _is_database(entry.path):
                    found.append((status.st_mtime_ns, Path(entry.path)))
    return [path for _, path in sorted(found)]


def _is_database(loose_object: str) -> bool:
    with open(loose_object, "rb") as file:
        start = zlib.decompressobj().decompress(file.read(1024), 64)
    return start.partition(b"\0")[2].startswith(SQLITE_HEADER)


def _allows_maintenance(repository: Repository) -> bool:
    def setting(kind: str, name: str) -> str | None:
        return repository.query("config", f"--type={kind}", name)

    return (
        int(setting("int", "gc.auto") or 1) > 0
        and setting("bool", "maintenance.auto") != "false"
        and setting("bool", "extensions.preciousObjects") != "true"
    )


class _Packer:
    """Makes Stuart's packs, and lists them, oldest first, where every worktree finds the list."""

    def __init__(self, repository: Repository, objects: Path) -> None:
        self._repository, self._folder = repository, objects.absolute() / "pack"
        self._signs_of_maintenance = objects.with_name("gc.pid"), objects / "maintenance.lock"
        self._list = objects.with_name(_OWN_PACKS)
        listed = self._list.read_text(errors="replace") if self._list.exists() else ""
        names = re.findall(r"pack-[0-9a-f]+", listed)
        self._packs = [name for name in names if self._is_own(name)]

    def _is_own(self, pack: str) -> bool:
        """Not if it is gone, or somebody keeps it. Stuart's own mark is the leftover of a kill."""
        keep = self._folder / f"{pack}.keep"
        if keep.is_file() and keep.read_bytes() == _KEPT_BY_STUART:
            keep.unlink()
        parts = (self._folder / (pack + suffix) for suffix in (".pack", ".idx"))
        return all(map(Path.exists, parts)) and not keep.exists()

    def pack(self, loose: list[Path]) -> None:
        # Rows are only appended, so an older version is a small delta from the newest.
        self._replace([path.parent.name + path.name for path in reversed(loose)], loose, depth=1)
        # Git's index of several packs would go on naming one that was deleted.
        if not any(self._folder.glob("multi-pack-index*")):
            self._join_newest()

    def _join_newest(self) -> None:
        ids: list[str] = []
        joined = []
        for name in reversed(self._packs):
            held = self._ids_in(name)
            if ids and len(held) > _JOIN_RATIO * len(ids):
                break
            ids += held
            joined.append(name)
        if len(joined) > 1:
            files = [self._folder / (name + suffix) for name in joined for suffix in _SUFFIXES]
            self._replace(ids, files, depth=_LONGEST_CHAIN)

    def _ids_in(self, pack: str) -> list[str]:
        index = (self._folder / f"{pack}.idx").read_bytes()
        rows = self._repository.run("show-index", stdin=index).decode().splitlines()
        return [row.split()[1] for row in rows]

    def _replace(self, ids: Iterable[str], files: list[Path], *, depth: int) -> None:
        """Write these objects to a new pack, then delete the files that held them."""
        self._require_no_maintenance()
        with TemporaryDirectory(prefix="tmp_stuart", dir=self._folder.parent) as scratch:
            # Each further thread would start from a whole copy of its own.
            options = ("--quiet", "--threads=1", "--window=10", f"--depth={depth}")
            digest = self._repository.run(
                *("-c", "pack.packSizeLimit=0", "pack-objects", *options, "--delta-base-offset"),
                f"{scratch}/pack",
                stdin="".join(f"{id_}\n" for id_ in ids).encode(),
            )
            self._require_no_maintenance()
            name = f"pack-{digest.decode().strip()}"
            # A pack is named by its content, and a running git may be about to delete this one.
            if (self._folder / f"{name}.idx").exists():
                return
            self._packs.append(name)
            write_atomically(self._list, "\n".join(self._packs).encode())
            # Without this, a git that had seen the old files could drop the new pack.
            keep = self._folder / f"{name}.keep"
            write_atomically(keep, _KEPT_BY_STUART)
            for suffix in _SUFFIXES:
                if (part := Path(scratch, name + suffix)).exists():
                    part.replace(self._folder / part.name)
        for path in files:
            path.unlink(missing_ok=True)
        keep.unlink()

    def _require_no_maintenance(self) -> None:
        """Git's own packing can fail if a file that it has seen is deleted."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while any(map(_is_fresh, self._signs_of_maintenance)):
            if time.monotonic() > deadline:
                raise BlockingIOError("git is packing")
            time.sleep(0.02)


def _is_fresh(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < _MAINTENANCE_SECONDS
    except FileNotFoundError:
        return False
