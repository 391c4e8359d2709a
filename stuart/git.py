"""Git plumbing. Paths are relative to the folder that a Repository was opened on."""

import hashlib
import logging
import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.debug import command_line, timed
from stuart.errors import StuartError
from stuart.records.model import Mode, digest_of

_log = logging.getLogger(__name__)
MODES = {"100644": Mode.PLAIN, "100755": Mode.EXECUTABLE, "120000": Mode.LINK}
# Set for hooks, which may run Stuart; they would mislead git in any other folder.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class GitError(StuartError):
    def __init__(self, command: str, process: subprocess.CompletedProcess[bytes]) -> None:
        self.status = process.returncode
        self.output = (process.stdout + process.stderr).decode(errors="replace").strip()
        lines = self.output.splitlines() or [f"exit code {self.status}"]
        cause = next((line for line in lines if line.startswith("fatal:")), lines[-1])
        if "user.email" in self.output:
            cause = "it does not know who you are (`git config` sets user.name and user.email)"
        super().__init__(f"git {command} failed: {cause.removeprefix('fatal: ').rstrip('.')}.")

    @property
    def last_output(self) -> str:
        """The end of what git and its hooks printed, as one line."""
        return " ".join(self.output.split())[-600:] or "no message"


@dataclass(frozen=True)
class Repository:
    """Runs git in `folder`, which may be anywhere in a work tree."""

    folder: Path

    @classmethod
    def containing(cls, folder: Path) -> "Repository | None":
        """The repository that contains `folder`. None if there is none, or it ignores `folder`."""
        repository = cls(folder)
        if not shutil.which("git") or not folder.is_dir():
            return None
        answer = repository.query("rev-parse", "--is-inside-work-tree", "--show-prefix") or ""
        inside, _, prefix = answer.partition("\n")
        if inside != "true":
            return None
        return repository if not prefix or repository.query("check-ignore", ".") is None else None

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        process = _git(self.folder, arguments, stdin)
        if process.returncode:
            words = (word for word in arguments if word[0] != "-" and "=" not in word)
            raise GitError(next(words), process)
        return process.stdout

    def query(self, *arguments: str) -> str | None:
        """The output of a git command, or None if it fails."""
        process = _git(self.folder, arguments)
        return None if process.returncode else os.fsdecode(process.stdout).rstrip("\n")

    def paths(self, command: str, *arguments: str) -> list[str]:
        listing = self.run("--literal-pathspecs", command, "-z", *arguments)
        return [os.fsdecode(path) for path in listing.split(b"\0") if path]

    def resolve(self, revision: str) -> str | None:
        return self.query(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )

    def branch(self) -> str:
        """Empty if HEAD is detached."""
        return self.query("symbolic-ref", "-q", "--short", "HEAD") or ""

    def position(self) -> str | None:
        """HEAD's id and a hash of the reflog, which changes even if HEAD moves away and back."""
        head = self.resolve("HEAD")
        options = ("-20", "--no-show-signature", "--date=raw", "--format=%H%gd", "HEAD", "--")
        moves = head and self.query("log", "--walk-reflogs", *options)
        return head and f"{head} {digest_of(os.fsencode(moves or ''))}"

    def is_merging(self) -> bool:
        """Whether a merge or cherry-pick is waiting for its conflicts or for its commit."""
        heads = ("MERGE_HEAD", "CHERRY_PICK_HEAD")
        return bool(self.unmerged()) or any(self.own_file(name).exists() for name in heads)

    def own_file(self, name: str) -> Path:
        """A path inside `.git`, such as `MERGE_HEAD` or `info/exclude`."""
        return self.folder / os.fsdecode(self.run("rev-parse", "--git-path", name)).rstrip("\n")

    def untracked(self) -> list[str]:
        return self.paths("ls-files", "--others", "--exclude-standard")

    def unwatched(self) -> list[str]:
        """Files on disk whose edits git has been told to overlook, so that no diff lists them."""
        rows = (row.partition(" ") for row in self.paths("ls-files", "-v"))
        marked = (path for mark, _, path in rows if mark.islower() or mark == "S")
        return [path for path in marked if os.path.lexists(self.folder / path)]

    def staged(self) -> list[str]:
        return self.differing("--cached")

    def differing(self, *revisions: str) -> list[str]:
        """Tracked paths that differ between two commits, or between one and the disk."""
        # Without the ".", git 2.39 crashes on a conflict outside this folder.
        options = ("--name-only", "--no-renames", "--relative")
        return self.paths("diff", *options, *revisions, "--", ".")

    def unmerged(self) -> list[str]:
        return sorted({row.partition("\t")[2] for row in self.paths("ls-files", "--unmerged")})

    def blob_ids(self, revision: str, folder: str = ".") -> dict[str, str]:
        """Git's id for each file that a commit has in a folder."""
        listing = self.paths("ls-tree", "-r", revision, "--", folder)
        rows = (row.partition("\t") for row in listing)
        return {path: about.split()[2] for about, _, path in rows}

    def file_at(self, revision: str, path: str) -> tuple[bytes, Mode] | None:
        """A committed file as a checkout would write it."""
        row = self.run("--literal-pathspecs", "ls-tree", "-z", revision, "--", path)
        mode = MODES.get(row[:6].decode())
        if mode is None:
            return None
        form = "blob" if mode is Mode.LINK else "--filters"
        return self.run("cat-file", form, f"{revision}:./{path}"), mode

    def commit(self, paths: Iterable[str], message: str) -> None:
        """Commit exactly these paths as they are on disk, running the hooks.

        Whatever else is staged, dirty or untracked stays so.
        """
        wanted = set(paths)
        self.stage(wanted)
        if not (changed := wanted.intersection(self.staged())):
            return
        with TemporaryDirectory() as scratch:
            self.run(
                *("commit", "--quiet", "--cleanup=whitespace", "--file=-"),
                *self._limited_to(changed, Path(scratch, "paths")),
                stdin=message.replace("\0", "").encode(errors="replace"),
            )
        # What a hook reformats and adds reaches the commit, but git leaves it out of the index.
        self.unstage(changed.intersection(self.staged()))

    def take_back(self, parent: str | None) -> bool:
        """Undo the commit just made on `parent`, unless a hook has pushed it or built on it."""
        head = self.resolve("HEAD")
        if head in (None, parent) or self.resolve("HEAD^") != parent:
            return head == parent
        holders = self.query("for-each-ref", "--contains=HEAD", "--format=%(refname)") or ""
        if set(holders.split()) - {f"refs/heads/{self.branch()}"}:
            return False
        move = ("HEAD", parent) if parent else ("-d", "HEAD")
        self.run("update-ref", "-m", "stuart: a hook changed the commit", *move)
        return True

    def _limited_to(self, paths: set[str], listing: Path) -> list[str]:
        """Options to commit only `paths`. Left out where possible: their cost is quadratic."""
        everywhere = self.paths("diff", "--cached", "--name-only", "--no-renames", "--no-relative")
        if len(everywhere) == len(paths) and not self.is_merging():
            return []
        # Marked one by one: `--literal-pathspecs` would also reach the hooks.
        listing.write_bytes(_joined(f":(literal){path}" for path in sorted(paths)))
        return ["--only", f"--pathspec-from-file={listing}", "--pathspec-file-nul"]

    def stage(self, paths: Iterable[str]) -> None:
        """Make the index agree with the disk for these paths, ignored or not."""
        places = {path: os.path.join(self.folder, path) for path in paths}
        files = {
            path for path, place in places.items() if os.path.isfile(place) or os.path.islink(place)
        }
        # Removals go first, and by force: a folder may stand where the file was.
        if gone := places.keys() - files:
            self.run("update-index", "--force-remove", "-z", "--stdin", stdin=_joined(gone))
        self.run(
            "update-index", "--add", "--replace", "-z", "--stdin", stdin=_joined(sorted(files))
        )

    def unstage(self, paths: Iterable[str]) -> None:
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        # With no paths, git would unstage everything.
        if listing := _joined(paths):
            self.run("--literal-pathspecs", "reset", *options, stdin=listing)


def is_blob(data: bytes, blob_id: str) -> bool:
    """Whether these are the bytes that git knows by this id."""
    algorithm = "sha1" if len(blob_id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0" % len(data) + data).hexdigest() == blob_id


def merge_text(
    base: bytes, ours: bytes, theirs: bytes, labels: tuple[str, str]
) -> tuple[bytes, bool]:
    """Merge three versions by lines. Returns the result, and whether it has no conflict."""
    with TemporaryDirectory() as scratch:
        for name, data in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(scratch, name).write_bytes(data)
        names = ("-L", labels[0], "-L", "base", "-L", labels[1])
        process = _git(Path(scratch), ("merge-file", "-p", *names, "ours", "base", "theirs"))
    if not 0 <= process.returncode < 128:
        raise GitError("merge-file", process)
    return process.stdout, process.returncode == 0


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _git(
    folder: Path, arguments: Sequence[str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    # An imported folder's own configuration could name a program as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false"]
    # Tells Stuart's own pre-commit hook that the gate has had its say.
    command += ["-c", "stuart.gated=true", *arguments]
    variables = {name: text for name, text in os.environ.items() if name not in _LOCATION_VARIABLES}
    # Git's output is captured, so an editor that `rebase --continue` opened would hang unseen.
    variables["GIT_EDITOR"] = "true"
    try:
        with timed(_log, command_line(["git", *arguments])):
            return subprocess.run(
                command, cwd=folder, env=variables, input=stdin, capture_output=True
            )
    except FileNotFoundError:
        raise StuartError("This needs git, which is not on the PATH. Install git.") from None
