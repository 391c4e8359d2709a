"""What git is in the middle of, what its index holds, and how to resume it."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from stuart.git import MODES, Repository
from stuart.records.model import Blob, Mode

# Files in .git that show a command under way. A rebase can be inside a merge, so it comes first.
_COMMANDS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_INCOMING = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")

Stages = dict[int, tuple[str, str]]
"""A conflict's mode and blob id by stage: 1 is the base, 2 ours and 3 theirs."""


@dataclass(frozen=True)
class GitOperation:
    """A git command that has stopped. `command` is empty if no commit follows, as with `--squash`.

    `key` identifies this stop: it differs even if the same merge is aborted and tried again.
    """

    top: Repository
    folder: Path
    command: str
    incoming: str
    key: str

    @classmethod
    def current(cls, repository: Repository) -> "GitOperation":
        top, folder = (
            Path(os.fsdecode(repository.run("rev-parse", option)).removesuffix("\n"))
            for option in ("--show-toplevel", "--absolute-git-dir")
        )
        command = next((name for file, name in _COMMANDS.items() if (folder / file).exists()), "")
        heads = [folder / name for name in _INCOMING if command and (folder / name).exists()]
        mark = heads[0] if heads else folder / "AUTO_MERGE"
        key = f"{repository.resolve('HEAD')} {mark.stat().st_mtime_ns if mark.exists() else ''}"
        incoming = heads[0].read_text()[:7] if heads else "theirs"
        return cls(Repository(top), folder, command, incoming, key)

    @property
    def is_replay(self) -> bool:
        """Whether one commit is being applied again, as opposed to two branches joined."""
        return self.command in ("rebase", "cherry-pick", "am") and not self._has("MERGE_HEAD")

    @property
    def message(self) -> str:
        if not self._has("MERGE_HEAD") or not self._has("MERGE_MSG"):
            return f"{(self.command or 'merge').capitalize()} {self.incoming}"
        return (self.folder / "MERGE_MSG").read_text(errors="replace").partition("\n")[0]

    def resume(self) -> None:
        """Commit what is staged, and let git go on. Raises GitError if it stops again."""
        if self.command == "merge":
            self.top.run("commit", "--quiet", "--no-edit", "--cleanup=strip")
            return
        # Git will not commit a change that the branch already has, and waits to be told so.
        # A rebase that skips also drops edits, so for that there must be none.
        against = "HEAD" if self._has("rebase-apply") else "--cached"
        is_empty = not self._has("rebase-merge") and not self.top.differing(against)
        self.top.run(self.command, "--skip" if is_empty else "--continue")

    def _has(self, name: str) -> bool:
        return (self.folder / name).exists()


def conflicts_in(repository: Repository, *, added: bool = False) -> dict[str, Stages]:
    """The open conflicts, or those that were `added` to the index as resolved."""
    found: dict[str, Stages] = defaultdict(dict)
    for row in repository.paths("ls-files", "--resolve-undo" if added else "--unmerged"):
        about, _, path = row.partition("\t")
        mode, blob_id, stage = about.split()
        if mode in MODES:
            found[path][int(stage)] = mode, blob_id
    return dict(found)


def read_stages(repository: Repository, path: str, stages: Stages) -> list[Blob | None]:
    """The base, our and their version of a file, each as a checkout would write it."""
    prefix = repository.query("rev-parse", "--show-prefix")

    def read(mode: str, blob_id: str) -> Blob:
        form = ["blob"] if MODES[mode] is Mode.LINK else ["--filters", f"--path={prefix}{path}"]
        return Blob(path, repository.run("cat-file", *form, blob_id), MODES[mode])

    return [read(*stages[stage]) if stage in stages else None for stage in (1, 2, 3)]


def reopen(repository: Repository, path: str, stages: Stages) -> None:
    """Make a path unmerged again, so that git will not commit it."""
    place = f"{repository.query('rev-parse', '--show-prefix')}{path}"
    rows = [f"0 {'0' * len(stages[2][1])}"]
    rows += [f"{mode} {blob_id} {stage}" for stage, (mode, blob_id) in stages.items()]
    listing = "".join(f"{row}\t{place}\0" for row in rows)
    repository.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing))
