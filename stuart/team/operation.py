"""What git is in the middle of, and how to resume it."""

import os
from dataclasses import dataclass
from pathlib import Path

from stuart.git import Repository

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
        return cls._read(Repository(top), folder)

    def now(self) -> "GitOperation":
        """Where the same repository's git has got to since."""
        return self._read(self.top, self.folder)

    @classmethod
    def _read(cls, top: Repository, folder: Path) -> "GitOperation":
        command = next((name for file, name in _COMMANDS.items() if (folder / file).exists()), "")
        heads = [folder / name for name in _INCOMING if command and (folder / name).exists()]
        mark = heads[0] if heads else folder / "AUTO_MERGE"
        key = f"{top.resolve('HEAD')} {mark.stat().st_mtime_ns if mark.exists() else ''}"
        incoming = heads[0].read_text()[:7] if heads else "theirs"
        return cls(top, folder, command, incoming, key)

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
