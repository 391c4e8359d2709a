"""What git says of the files on disk. `stuart.git` would double the cost of an idle turn."""

import os
import subprocess
import sys
import time
from itertools import takewhile

from stuart.errors import StuartError

# A larger untracked file is data, which would only swell the repository.
_LARGEST_UNTRACKED = 1 << 20
# The fields before the path, in each kind of row of `git status --porcelain=v2`.
_FIELDS = {"1": 8, "u": 10, "?": 1}
_AUTHOR = {
    f"GIT_{role}_{part}": text
    for role in ("AUTHOR", "COMMITTER")
    for part, text in (("NAME", "Stuart"), ("EMAIL", "stuart@stuart.invalid"))
}


class Status:
    """`head` is empty before the first commit. `rows` has git's mark for each path that differs."""

    def __init__(self, top: str, listing: str) -> None:
        self.top, self.head, self.rows = top, "", dict[str, str]()
        for row in listing.split("\0"):
            if row.startswith("# branch.oid "):
                self.head = row.split()[2].replace("(initial)", "")
            elif row[:1] in _FIELDS:
                path = row.split(" ", _FIELDS[row[0]])[-1]
                self.rows.setdefault(path, "??" if row[0] == "?" else row[2:4])

    @property
    def stamp(self) -> str:
        """Differs after any commit or edit, also of a file that had been edited before."""
        return "\0".join([self.head, *(f"{path} {self._stat(path)}" for path in sorted(self.rows))])

    def _stat(self, path: str) -> tuple[int, ...]:
        try:
            stat = os.lstat(os.path.join(self.top, path))
        except (FileNotFoundError, NotADirectoryError):
            return ()
        return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    def worth_keeping(self) -> list[str]:
        """The paths that differ, but for nested repositories and large untracked files."""
        return [
            path
            for path, mark in self.rows.items()
            if mark != "??" or not (path.endswith("/") or self._is_large(path))
        ]

    def _is_large(self, path: str) -> bool:
        stat = self._stat(path)
        return bool(stat) and stat[0] >= _LARGEST_UNTRACKED


class Worktree:
    """The git worktree around `folder`. `common` is the git folder that all its twins share."""

    def __init__(self, folder: str) -> None:
        self.folder = self.top = os.path.realpath(folder)
        asked = ("--show-toplevel", "--git-common-dir", "--git-dir")
        top, common, own = self.git("rev-parse", *asked).split("\n")
        self.common, self.own = (
            os.path.realpath(os.path.join(self.top, git_folder)) for git_folder in (common, own)
        )
        self.top = top

    def git(self, *arguments: str, stdin: str = "", variables: dict[str, str] | None = None) -> str:
        command = ["git", "-C", self.top, "-c", "core.fsmonitor=false", "--no-optional-locks"]
        # Git sets these two for its hooks, and they may be relative to another folder.
        inherited = {
            name: text
            for name, text in os.environ.items()
            if name not in ("GIT_DIR", "GIT_WORK_TREE")
        }
        started = time.monotonic()
        done = subprocess.run(
            [*command, *arguments],
            env=inherited | (variables or {}),
            input=os.fsencode(stdin),
            capture_output=True,
        )
        # Only a caller that has imported logging can want the log.
        if logging := sys.modules.get("logging"):
            from stuart.debug import command_line, log

            line = command_line(["git", *arguments])
            log(logging.getLogger(__name__), line, time.monotonic() - started)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise StuartError(
                f"git {arguments[0]} failed in {self.top}: {cause.removeprefix('fatal: ')}.",
                "Stuart's hooks need a sound git repository.",
            )
        return os.fsdecode(done.stdout).removesuffix("\n")

    def status(self) -> Status:
        options = ("--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
        return Status(self.top, self.git("status", "--porcelain=v2", "-z", *options))

    def snapshot(self, status: Status) -> str:
        """A commit of the files as they are. No ref names it, and the index is not touched."""
        if status.head and not status.rows:
            return status.head
        index = os.path.join(self.own, f"stuart-index-{os.getpid()}")
        variables = {"GIT_INDEX_FILE": index, **_AUTHOR}
        try:
            self.git("read-tree", status.head or "--empty", variables=variables)
            paths = "".join(f"{path}\0" for path in status.worth_keeping())
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            self.git("update-index", *options, stdin=paths, variables=variables)
            tree = self.git("write-tree", variables=variables)
        finally:
            if os.path.exists(index):
                os.unlink(index)
        # With a parent, `verify` would go back to that, as it does for any branch.
        message = "The files at the start of an agent's turn"
        return self.git("commit-tree", "--no-gpg-sign", "-m", message, tree, variables=variables)

    def arrived(self, old_head: str, since: int) -> str:
        """After a pull or a change of branch, the newest commit that is older than `since`.

        Empty if HEAD has only gained commits that were made since then.
        """
        moves = self.git(
            "log", "-g", "-100", "--no-show-signature", "--format=%H %gs", "HEAD", "--"
        )
        latest = [*takewhile(lambda move: not move.startswith(old_head), moves.splitlines())]
        # A commit's date is whatever its maker says, so the reflog is asked first.
        if latest and all(move.partition(" ")[2].startswith("commit") for move in latest):
            return ""
        newest = ("rev-list", "-1", f"--min-age={since - 1}", "HEAD")
        has_left = self.git("rev-list", "-1", old_head, "^HEAD", "--")
        return self.git(*newest, *([] if has_left else [f"^{old_head}"]), "--")
