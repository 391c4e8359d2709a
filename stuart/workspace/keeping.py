"""What a command wrote in its work tree, as an edit of the draft."""

from collections.abc import Callable
from dataclasses import dataclass, field

from stuart.edit.edit import Edit, edit_of
from stuart.edit.places import check_new_path
from stuart.errors import Refused, StuartError
from stuart.execution.executor import Executor
from stuart.records.model import File, Mode
from stuart.records.paths import is_secret
from stuart.records.split import read_with_cause
from stuart.records.tree import Tree
from stuart.sync.scan import paths_in, read_entry
from stuart.wording import listed

MAX_KEPT_FILES = 500
_MAX_KEPT_BYTES = 100 << 20


@dataclass
class Written:
    """`dropped` are the files that may not enter the draft, each with the reason."""

    changes: dict[str, File | None] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)

    def edit(self, tree: Tree) -> Edit:
        return edit_of(tree, self.changes, "the draft")

    def notes(self) -> list[str]:
        reasons = dict.fromkeys(self.dropped.values())
        return [
            f"Not kept: {listed(path for path, why in self.dropped.items() if why == reason)}. "
            + reason
            for reason in list(reasons)[:5]
        ]


def touched_by_command(executor: Executor, tree: Tree) -> list[str]:
    """The files that the last command on `tree` made, changed or removed."""
    present = set(paths_in(executor.host_root, with_ignored=True))
    # The others are a build's outputs, which the command may have refreshed.
    old = set(executor.touched(())) - tree.stamps.keys()
    return [path for path in executor.touched(present) if path not in old]


def written_by_command(
    executor: Executor, shown: Tree, tree: Tree, check: Callable[[Edit], None]
) -> Written:
    """The command saw `shown`, which is a part of `tree`. `check` may refuse each file."""
    touched, written, size = touched_by_command(executor, shown), Written(), 0
    wanted = {*paths_in(executor.host_root, with_ignored=False), *shown.stamps}
    for path in touched:
        try:
            if path not in wanted:
                raise Refused("It is listed in .gitignore.")
            file = _read_back(executor, tree, path)
            if (file and file.stamp) == tree.stamp(path):
                continue
            check(Edit({path: file}, ""))
        except StuartError as refusal:
            written.dropped[path] = str(refusal)
            continue
        written.changes[path], size = file, size + len(file.data if file else b"")
        if len(written.changes) > MAX_KEPT_FILES or size > _MAX_KEPT_BYTES:
            raise Refused(
                f"The command wrote over {MAX_KEPT_FILES} files or {_MAX_KEPT_BYTES >> 20} MB, so "
                "none was kept. Have it write less, or list its output in .gitignore."
            )
    return written


def _read_back(executor: Executor, tree: Tree, path: str) -> File | None:
    if (found := read_entry(executor.host_root, path)) is None:
        return None
    old = tree.get(path)
    if old and old.stamp == found.stamp:
        return old
    if old is None:
        check_new_path(tree, path)
    if found.mode is Mode.LINK:
        raise Refused("It is a link.")
    before, after = (
        data.decode(errors="replace") for data in (old.data if old else b"", found.data)
    )
    if is_secret(path, found.data) or executor.secret_added(before, after):
        raise Refused("It holds a secret, which Stuart never stores.")
    file, cause = read_with_cause(path, found.data, found.mode)
    if cause:
        raise Refused(f"It is not valid Python ({cause}).")
    return file
