"""What outside Stuart's own files stands in the way of a change, or makes it useless."""

import os
from collections.abc import Iterable
from pathlib import PurePosixPath

from stuart.errors import Refused
from stuart.events import ignore
from stuart.git import Repository, merge_text
from stuart.records.tree import Tree
from stuart.sync.checkout import Checkout
from stuart.sync.drift import files_in
from stuart.sync.scan import blocking_parent, read_entry
from stuart.sync.write import overwritten_by
from stuart.wording import listed

_SUBMODULE_MODE = "160000 "


def require_own_paths(checkout: Checkout, tree: Tree, paths: Iterable[str]) -> None:
    """Refuse a new file where no import could ever clear the way for it."""
    committed, folder = checkout.committed, checkout.layout.tree
    new = [path for path in paths if path in tree and path not in committed]
    parents = {str(parent) for path in new for parent in PurePosixPath(path).parents[:-1]}
    for parent in sorted(parents):
        if _is_other_repository(checkout, parent):
            raise Refused(
                f"{parent} is a submodule or another git repository, whose files Stuart does not "
                "keep. Change it in that repository, or choose a path outside it."
            )
    if not (taken := overwritten_by(checkout.layout, committed, tree, _occupied(checkout, new))):
        return
    importable = {file.path for file in files_in(folder, committed.stamps, ignore)}
    for place in (blocking_parent(folder, path) or path for path in taken):
        if not any(path == place or path.startswith(f"{place}/") for path in importable):
            raise Refused(
                f"{place} is ignored, so Stuart has no copy of what is on disk there and will not "
                "write over it. Choose another path, or have a person move it away."
            )


def _occupied(checkout: Checkout, paths: list[str]) -> list[str]:
    folder = checkout.layout.tree
    return [
        path for path in paths if blocking_parent(folder, path) or os.path.lexists(folder / path)
    ]


def _is_other_repository(checkout: Checkout, parent: str) -> bool:
    place = checkout.layout.tree / parent
    if not place.is_dir() or place.is_symlink():
        return False
    if os.path.lexists(place / ".git"):
        return not any(path.startswith(f"{parent}/") for path in checkout.committed.stamps)
    # A submodule that was never fetched is an empty folder.
    if not checkout.repository or any(place.iterdir()):
        return False
    rows = Repository(checkout.layout.tree).paths("ls-files", "--stage", "--", parent)
    return any(row.startswith(_SUBMODULE_MODE) for row in rows)


def require_nothing_staged_is_lost(checkout: Checkout, paths: Iterable[str]) -> None:
    """A git commit of these paths replaces what is staged for them with what is on disk."""
    repository = checkout.repository
    if not (repository and checkout.settings.git):
        return
    staged = checkout.from_root(paths).intersection(repository.staged())
    # Stuart itself staged what a failed git commit left.
    if staged := staged - checkout.uncommitted():
        differing = sorted(staged.intersection(repository.differing()))
        if lost := [path for path in differing if not _disk_has_staged_edit(repository, path)]:
            raise Refused(
                f"Git has a staged edit to {listed(lost)} that the file on disk lacks, and this "
                "commit would lose it. Commit it with git, put it back with `git restore FILE`, "
                "or drop it with `git restore --staged FILE`."
            )


def _disk_has_staged_edit(repository: Repository, path: str) -> bool:
    on_disk = read_entry(repository.folder, path)
    before = repository.resolve("HEAD") and repository.file_at("HEAD", path)
    if on_disk is None:
        return False
    staged = repository.run("cat-file", "--filters", f":0:./{path}")
    if not before:
        return set(staged.splitlines()) <= set(on_disk.data.splitlines())
    if b"\0" in before[0] + staged + on_disk.data:
        return False
    return merge_text(before[0], on_disk.data, staged, ("disk", "staged")) == (on_disk.data, True)
