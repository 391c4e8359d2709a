"""Keeps a folder equal to a tree."""

import json
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from stuart.errors import StuartError
from stuart.execution.processes import run_unsandboxed
from stuart.layout import write_atomically
from stuart.records.model import File, Mode, Stamp, digest_of
from stuart.records.paths import folders_of, path_problem
from stuart.records.tree import Tree

_BYTECODE = "__pycache__"
_SAVE_AFTER_WRITES = 50

_FileState = tuple[int, int, int, int]


def make_folder(path: Path) -> Path:
    """Make a folder, in place of any file or link: a clone's link could get its target emptied."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    path.mkdir(exist_ok=True)
    return path


class WorkTree:
    """A folder that is kept equal to a tree, in place, whatever commands write into it.

    `label` is the folder's path as commands see it. Cached bytecode is only valid for that.
    """

    def __init__(self, folder: Path, manifest: Path, label: str):
        self.folder, self._manifest, self.label = folder, manifest, label
        self._written: dict[str, tuple[Stamp, _FileState]] = {}
        self._unsaved = 0
        with suppress(OSError, ValueError, TypeError):
            saved_label, rows = json.loads(manifest.read_bytes())
            self._written = {
                path: (Stamp(digest, Mode(mode)), (inode, size, modified, changed))
                for path, digest, mode, inode, size, modified, changed in rows
                if saved_label == label
            }

    def write_tree(
        self,
        tree: Tree,
        outputs: Mapping[str, Path] | None = None,
        mount_points: Collection[Path] = (),
        beside: Mapping[str, Path] | None = None,
    ) -> list[str]:
        """Make the folder hold `tree`, and copies of its build `outputs` and the files `beside` it.

        Returns the paths that changed.
        """
        kept = _relative(mount_points, self.folder)
        wanted = dict(tree.stamps)
        folders = folders_of(wanted)
        built = {path: at for path, at in (outputs or {}).items() if _package_exists(path, folders)}
        copies = {
            path: source
            for path, source in {**(beside or {}), **built}.items()
            if path not in wanted and path not in folders
        }
        wanted |= {path: stamp for path, source in copies.items() if (stamp := stamp_of(source))}
        folders |= folders_of([*copies, *kept])
        # A link that is also a folder would lead writes out of the tree.
        for path in (folders | kept) & wanted.keys():
            del wanted[path]
        intact, removed, present = self._sweep(wanted, folders, kept)
        stale = [path for path in wanted if path not in intact and not kept & folders_of([path])]
        self._written = intact
        for path in stale:
            if problem := path_problem(path):
                raise StuartError(f"The project cannot hold {path!r}: {problem}. Remove it.")
        for folder in sorted(folders_of(stale) - present):
            (self.folder / folder).mkdir(exist_ok=True)
        for file in tree.files(path for path in stale if path not in copies):
            self._write(file.path, wanted[file.path], file)
        for path in copies.keys() & stale:
            self._write(path, wanted[path], copies[path])
        touched = sorted({*stale, *removed})
        self._drop_bytecode(touched)
        self._unsaved += len(stale)
        if self._unsaved >= _SAVE_AFTER_WRITES:
            self.save()
        return touched

    def touched(self, present: Iterable[str]) -> list[str]:
        """The written files that a command changed or removed, and those `present` that it made."""
        touched = {path for path in present if path not in self._written}
        for path, (_, state) in self._written.items():
            try:
                is_same = _state_of(os.lstat(f"{self.folder}/{path}")) == state
            except OSError:
                is_same = False
            touched.update([] if is_same else [path])
        return sorted(touched)

    def save(self) -> None:
        """Save the manifest, so that the next process need not write the files again."""
        if self._unsaved:
            rows = [(path, *stamp, *version) for path, (stamp, version) in self._written.items()]
            write_atomically(self._manifest, json.dumps([self.label, rows]).encode())
            self._unsaved = 0

    def _sweep(
        self, wanted: Mapping[str, Stamp], folders: set[str], kept: set[str]
    ) -> tuple[dict[str, tuple[Stamp, _FileState]], list[str], set[str]]:
        """Remove what is not wanted. Returns intact files, removed paths and remaining folders."""
        intact, present = {}, set()
        removed: list[str] = []
        pending = [""]
        while pending:
            prefix = pending.pop()
            for entry in _unlocked_entries(f"{self.folder}/{prefix}"):
                path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if path in kept:
                    continue
                if is_folder and path in folders:
                    present.add(path)
                    pending.append(f"{path}/")
                elif is_folder and entry.name == _BYTECODE and self._written:
                    for cached in _unlocked_entries(entry.path):
                        if not (cached.name.endswith(".pyc") and cached.is_file()):
                            remove(cached.path)
                elif is_folder or path not in wanted:
                    known = self._written if is_folder else {}
                    removed += [file for file in known if file.startswith(f"{path}/")] or [path]
                    remove(entry.path)
                else:
                    now = wanted[path], _state_of(entry.stat(follow_symlinks=False))
                    if self._written.get(path) == now:
                        intact[path] = now
        return intact, removed, present

    def _write(self, path: str, stamp: Stamp, content: File | Path) -> None:
        partial, target = self._manifest.with_name("partial"), self.folder / path
        partial.unlink(missing_ok=True)
        if isinstance(content, Path):
            shutil.copy2(content, partial, follow_symlinks=False)
        elif content.mode is Mode.LINK:
            partial.symlink_to(os.fsdecode(content.data))
        else:
            partial.write_bytes(content.data)
            partial.chmod(0o755 if content.mode is Mode.EXECUTABLE else 0o644)
            # Python and mypy trust size and whole seconds, so the time follows the content.
            moment = 1_000_000_000 + int(stamp.digest[:7], 16)
            os.utime(partial, (moment, moment))
        partial.replace(target)
        self._written[path] = (stamp, _state_of(target.lstat()))

    def _drop_bytecode(self, paths: Iterable[str]) -> None:
        stems: dict[str, set[str]] = {}
        for path in paths:
            folder, _, name = path.rpartition("/")
            if name.endswith(".py"):
                stems.setdefault(folder, set()).add(name.partition(".")[0])
        for folder, names in stems.items():
            cache = self.folder / folder / _BYTECODE
            if cache.is_dir() and cache.resolve() == cache:
                for entry in _unlocked_entries(cache):
                    is_tracked = f"{folder}/{_BYTECODE}/{entry.name}".lstrip("/") in self._written
                    if entry.name.partition(".")[0] in names and not is_tracked:
                        remove(entry.path)


def stamp_of(source: Path) -> Stamp | None:
    """Identifies a build output without reading it."""
    try:
        return Stamp(digest_of(repr(_state_of(source.lstat())).encode()), Mode.PLAIN)
    except OSError:
        return None


def empty(folder: Path, mount_points: Collection[Path] = ()) -> None:
    """Remove everything in a folder but the mount points and their parent folders."""
    kept = _relative(mount_points, folder)
    folders, pending = folders_of(kept), [""]
    while pending:
        prefix = pending.pop()
        for entry in _unlocked_entries(f"{folder}/{prefix}"):
            path = prefix + entry.name
            if path in folders and entry.is_dir(follow_symlinks=False):
                pending.append(f"{path}/")
            elif path not in kept:
                remove(entry.path)


def remove(path: str | Path) -> None:
    """Remove anything that a test can make, and never follow a link."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Locked, or nested deeper than Python recurses.
        run_unsandboxed(["chmod", "-R", "u+rwx", path])
        code, _ = run_unsandboxed(["rm", "-rf", path])
        if code:
            raise StuartError(f"Cannot remove {path}, which a test left.", "Remove it.") from None


def _unlocked_entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries, after restoring any permissions that a test took from it."""
    try:
        if os.stat(folder).st_mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(folder, 0o755)
    except FileNotFoundError:
        os.makedirs(folder)
    return list(os.scandir(folder))


def _state_of(status: os.stat_result) -> _FileState:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _relative(paths: Iterable[Path], folder: Path) -> set[str]:
    prefix = f"{folder}/"
    return {path.removeprefix(prefix) for path in map(str, paths) if path.startswith(prefix)}


def _package_exists(path: str, folders: set[str]) -> bool:
    """Whether a build output's package is in the tree. If not, it would keep that importable."""
    packages = folders_of([path]) - {"src"}
    return not packages or ".egg-info/" in path or not packages.isdisjoint(folders)
