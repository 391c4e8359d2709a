"""Read a folder: which of its files count, and what is in them."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from stuart.errors import StuartError
from stuart.layout import DATABASE, SETTINGS, STATE
from stuart.records.ignoring import IgnoreRules
from stuart.records.model import Blob, Mode
from stuart.records.paths import MAX_DEPTH, MAX_FILE_BYTES, MAX_FILES, is_secret, path_problem

MAX_TOTAL_BYTES = 1 << 30
_CLUTTER = {
    *(".git", ".hg", ".svn", STATE, "__pycache__", "node_modules", ".DS_Store", ".coverage"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".eggs"),
    *(".venv", ".ipynb_checkpoints"),
}
_IGNORE_IT = "Remove it, or list it in .gitignore or .git/info/exclude."


def read_entry(folder: Path, path: str) -> Blob | None:
    """The unsplit file at a path, or None. Links are read as links, and never followed."""
    if blocking_parent(folder, path):
        return None
    return _read(os.path.join(folder, path), path)


def is_oversized(folder: Path, path: str) -> bool:
    try:
        return os.lstat(os.path.join(folder, path)).st_size > MAX_FILE_BYTES
    except OSError:
        return False


def blocking_parent(folder: Path, path: str) -> str | None:
    """The link or file, if any, that is where one of the path's folders should be."""
    parts = path.split("/")
    for depth in range(1, len(parts)):
        parent = "/".join(parts[:depth])
        try:
            if not stat.S_ISDIR(os.lstat(os.path.join(folder, parent)).st_mode):
                return parent
        except FileNotFoundError:
            break
    return None


def paths_in(folder: Path, *, with_ignored: bool) -> Iterator[str]:
    """The files below a folder, but for tools' caches."""
    return _walk(folder, "", None if with_ignored else IgnoreRules())


def scan(
    folder: Path,
    listed: Iterable[str],
    owned: Iterable[str],
    skipped: Callable[[str, str], None],
) -> Iterator[Blob]:
    """Every file that belongs in a tree, unsplit.

    `listed` are those that are not ignored. `owned` files count even where they are. `skipped` is
    called with a path and a reason.
    """
    paths = set(owned)
    for path in _without_clutter(folder, listed):
        if path.endswith("/"):
            skipped(path, "it is another git repository")
            continue
        if problem := path_problem(path):
            if path.count("/") >= MAX_DEPTH:
                raise StuartError(f"{path[:60]}... cannot be imported: {problem}. {_IGNORE_IT}")
            if path not in (DATABASE, SETTINGS):
                skipped(path, problem)
            continue
        paths.add(path)
        if len(paths) > MAX_FILES:
            raise StuartError(f"{folder} has over {MAX_FILES:,} files. List some in .gitignore.")

    is_blocked = cache(lambda parent: blocking_parent(folder, f"{parent}/-") is not None)
    total = 0
    for path in sorted(paths):
        parent = path.rpartition("/")[0]
        file = None if parent and is_blocked(parent) else _read(os.path.join(folder, path), path)
        if file and is_secret(path, file.data):
            skipped(path, "it holds secrets")
        elif file:
            if (total := total + len(file.data)) > MAX_TOTAL_BYTES:
                raise StuartError(f"{folder} holds over 1 GB of files. List some in .gitignore.")
            yield file


def _read(place: str, path: str) -> Blob | None:
    try:
        status = os.lstat(place)
        if stat.S_ISLNK(status.st_mode):
            return Blob(path, os.fsencode(os.readlink(place)), Mode.LINK)
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > MAX_FILE_BYTES:
            raise StuartError(f"{path} is over the {MAX_FILE_BYTES >> 20} MB limit. {_IGNORE_IT}")
        with open(place, "rb") as file:
            mode = Mode.EXECUTABLE if status.st_mode & stat.S_IXUSR else Mode.PLAIN
            return Blob(path, file.read(), mode)
    except FileNotFoundError:
        return None


def _is_environment(place: str) -> bool:
    return any(os.path.exists(f"{place}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


def _without_clutter(folder: Path, paths: Iterable[str]) -> Iterator[str]:
    @cache
    def in_environment(parent: str) -> bool:
        above = parent.rpartition("/")[0]
        return bool(parent) and (in_environment(above) or _is_environment(f"{folder}/{parent}"))

    for path in paths:
        if _CLUTTER.isdisjoint(path.split("/")) and not in_environment(path.rpartition("/")[0]):
            yield path


def _walk(folder: Path, prefix: str, rules: IgnoreRules | None) -> Iterator[str]:
    if not folder.is_dir():
        return
    if rules and (own := _read(f"{folder}/.gitignore", "")) and own.mode is not Mode.LINK:
        rules = rules.with_file(prefix, own.data.decode("utf-8-sig", "surrogateescape"))
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name not in _CLUTTER]
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = f"{prefix}{entry.name}/" if is_folder else prefix + entry.name
        if rules and rules.ignores(path):
            continue
        if not is_folder or path.count("/") > MAX_DEPTH:
            yield path.rstrip("/")
        elif not _is_environment(entry.path):
            yield from _walk(Path(entry.path), path, rules)
