"""At each stop of git: merge the files, run the gate, unite the histories and resume git."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.gate.digest import digest
from stuart.gate.verdict import Verdict
from stuart.git import GitError, Repository
from stuart.layout import DATABASE, RENDERED, write_atomically
from stuart.person import always
from stuart.records.tree import Tree
from stuart.store.history import Origin
from stuart.sync.drift import folder_as_tree
from stuart.sync.refresh import caught_up
from stuart.sync.scan import blocking_parent, read_entry
from stuart.sync.write import make_read_only
from stuart.team.conflicts import MergeConflict, resolve_files
from stuart.team.histories import Histories
from stuart.team.operation import GitOperation
from stuart.team.stages import GitIndex
from stuart.wording import listed
from stuart.workspace.committing import commit
from stuart.workspace.draft import Draft
from stuart.workspace.gate_results import GateResult
from stuart.workspace.workspace import Workspace

_NOTE = "merge.json"
MergeStatus = Literal[
    "merged", "staged", "paused", "conflicts", "other_conflicts", "red", "red_hand_commits"
]


@dataclass(frozen=True, kw_only=True)
class MergeResult(GateResult):
    """`operation` is git's command, or empty. `other_conflicts` are outside Stuart's files."""

    status: MergeStatus
    operation: str
    commits: list[str]
    conflicts: list[MergeConflict]
    other_conflicts: list[str]


def finish(workspace: Workspace) -> MergeResult:
    """Run to git's last commit, or to what needs a person. Running again carries on from there."""
    if workspace.repository is None:
        raise StuartError("This project is not in a git repository, so there is nothing to merge.")
    if workspace.layout.local_db:
        raise StuartError(
            f"Here {DATABASE} is not in git, so git merges alone. Finish with git; "
            "the next Stuart command takes in the result."
        )
    with caught_up(workspace):
        operation = GitOperation.current(workspace.repository)
        if not operation.command and not operation.top.unmerged():
            raise StuartError(
                "No merge is in progress. Run `git merge`, `git rebase` or `git cherry-pick` "
                f"first, and `stuart merge` when it stops on {DATABASE}."
            )
        finisher = _Finisher(workspace, workspace.repository)
        return finisher.result(finisher.run(operation), operation.command)


class _Finisher:
    """One run of `stuart merge`, which collects its commits and conflicts as it goes."""

    def __init__(self, workspace: Workspace, repository: Repository) -> None:
        self.workspace, self.layout, self.repository = workspace, workspace.layout, repository
        self.index = GitIndex(repository)
        self.commits: list[str] = []
        self.verdict: Verdict | None = None
        self.conflicts: list[MergeConflict] = []
        self.other_conflicts: list[str] = []

    def run(self, operation: GitOperation) -> MergeStatus:
        while (status := self._stage(operation)) == "staged" and operation.command:
            try:
                operation.resume()
            except GitError as error:
                if not operation.top.unmerged():
                    raise Refused(
                        "The result is green and staged, but git did not go on "
                        f"({error.last_output}). Put that right, then run `stuart merge` again."
                    ) from None
            operation = operation.now()
            if not operation.top.unmerged():
                (self.layout.state / _NOTE).unlink()
                if operation.command:
                    return "paused"
                status = self._gate_hand_commits()
                make_read_only(self.layout, self.workspace.committed.stamps)
                break
        return status

    def _stage(self, operation: GitOperation) -> MergeStatus:
        """Make one stop ready for git to commit. Any status but "staged" needs a person."""
        workspace, layout, repository = self.workspace, self.layout, self.repository
        note = layout.state / _NOTE
        noted = json.loads(note.read_bytes()) if note.exists() else {}
        is_first_run = noted.get("stop") != operation.key
        edits = self._unrelated_edits(operation) if is_first_run else dict(noted["edits"])
        with TemporaryDirectory(dir=layout.state) as scratch:
            histories = Histories.load(workspace, self.index, Path(scratch))
            self.conflicts = resolve_files(
                layout, self.index, operation.incoming, histories.trees, is_first_run=is_first_run
            )
            write_atomically(note, json.dumps({"stop": operation.key, "edits": edits}).encode())
            if self.conflicts:
                self._make_writable(conflict.path for conflict in self.conflicts)
                self.other_conflicts = self._other_conflicts(operation)
                return "conflicts"

            staged = workspace.in_tree(repository.staged())
            left_out = [
                path for path in edits if path not in staged and self._stamp(path) == edits[path]
            ]
            tree = self._tree_on_disk(left_out)
            if left_out:
                advice = "`git add` makes a file part of the merge."
                workspace.emit(Notice(f"Left uncommitted, as it was: {listed(left_out)}. {advice}"))
            repository.stage(workspace.from_root(staged))
            self.verdict = workspace.gate.judge(histories.candidate(tree), whole=True)
            if not self.verdict.ok:
                self._make_writable(tree.stamps)
                return "red"
            # Tests take time, and neither git nor an editor honours Stuart's lock.
            moved = self._tree_on_disk(left_out).differences(tree)
            if moved or operation.now() != operation:
                what = listed(moved) or "Git"
                raise Refused(f"{what} changed while the tests ran. Run this again.")
            edited = self._unstaged() - {*left_out}
            paths = {path for path in edited if path in tree or path in workspace.committed}
            if new_commit := histories.unite(operation, tree, self.verdict):
                self.commits.append(new_commit.id)
            repository.stage({DATABASE, *workspace.from_root(paths | staged)})
        self.other_conflicts = self._other_conflicts(operation)
        return "other_conflicts" if self.other_conflicts else "staged"

    def _gate_hand_commits(self) -> MergeStatus:
        """Gate what git committed with no stop: a hook's changes, or commits after Stuart's."""
        uncommitted = self._unstaged() | self.workspace.in_tree(self.repository.staged())
        draft = Draft(self.workspace.committed, self._tree_on_disk(uncommitted))
        if uncommitted.intersection(draft.paths):
            changed = f"Commits made without Stuart changed {listed(draft.paths)}"
            self.workspace.emit(Notice(f"{changed}. `stuart import` takes them in."))
        elif draft.paths:
            message = "Take in the commits made without Stuart"
            attempt = commit(
                self.workspace, message, approve=always, origin=Origin.MERGE, draft=draft
            )
            self.verdict = attempt.verdict
            if not attempt.commit:
                return "red_hand_commits"
            self.commits.append(attempt.commit.id)
        return "merged"

    def _unstaged(self) -> set[str]:
        return self.workspace.in_tree(self.repository.differing() + self.repository.untracked())

    def _unrelated_edits(self, operation: GitOperation) -> dict[str, str]:
        """The stamp of each file that was edited before git stopped, and is not being merged."""
        # A rebase starts only with no edits, so any were made for it.
        edited = [] if operation.command == "rebase" else self.repository.differing()
        paths = {*edited, *self.repository.untracked()} - {*self.repository.staged()}
        return {path: self._stamp(path) for path in sorted(self.workspace.in_tree(paths))}

    def _stamp(self, path: str) -> str:
        found = read_entry(self.layout.tree, path)
        return " ".join(found.stamp) if found else ""

    def _tree_on_disk(self, left_out: Iterable[str]) -> Tree:
        """The files as they are, with those `left_out` as git's HEAD has them."""
        committed = self.workspace.committed
        disk = folder_as_tree(self.layout.tree, committed)
        known = [path for path in left_out if path in disk or path in committed]
        return disk.changed(self.workspace.files_in_git("HEAD", known))

    def _make_writable(self, paths: Iterable[str]) -> None:
        for path in paths:
            file, is_blocked = self.layout.tree / path, blocking_parent(self.layout.tree, path)
            if not is_blocked and file.is_file() and not file.is_symlink():
                file.chmod(file.stat().st_mode | 0o200)
        # `git merge --abort` takes a file whose status changed for one that was edited.
        self.repository.query("update-index", "-q", "--unmerged", "--refresh")

    def _other_conflicts(self, operation: GitOperation) -> list[str]:
        """The unmerged files that are not Stuart's, as paths from the top of the repository."""
        layout, top = self.layout, operation.top
        own = {layout.database, *(layout.tree / conflict.path for conflict in self.conflicts)}
        return [path for path in top.unmerged() if top.folder / path not in own]

    def result(self, status: MergeStatus, command: str) -> MergeResult:
        lines = []
        for path, names, has_markers in self.conflicts:
            advice = "" if has_markers else " (no markers: settle it with `git add` or `git rm`)"
            lines.append(f"Conflict in {RENDERED}/{path}: {', '.join(names)}{advice}")
        lines += [f"Conflict outside Stuart's files: {path}" for path in self.other_conflicts]
        if self.verdict and not self.conflicts:
            lines.append(digest(self.verdict))
        ok, summary = status in ("merged", "staged", "paused"), self._summary(status, command)
        return MergeResult.of(
            self.verdict or Verdict(whole=False),
            ok=ok,
            text="\n".join([*lines, summary] if ok else lines),
            error="" if ok else summary,
            status=status,
            operation=command,
            commits=self.commits,
            conflicts=self.conflicts,
            other_conflicts=self.other_conflicts,
        )

    def _summary(self, status: MergeStatus, command: str) -> str:
        way_back = f" `git {command} --abort` goes back." if command else ""
        again = f"then run `stuart merge` again.{way_back}"
        names = listed(name for conflict in self.conflicts for name in conflict.names)
        others = listed(self.other_conflicts)
        return {
            "merged": f"The {command} is finished.",
            "staged": "Merged and staged. Commit it with git.",
            "paused": f"Git paused as you told it to. Go on with `git {command} --continue`.",
            "conflicts": f"Both sides changed {names}. Edit the files to settle that, {again}",
            "other_conflicts": (
                f"Stuart's files are merged, but {others} is not Stuart's to settle. "
                f"Resolve it and `git add` it, {again}"
            ),
            "red": f"The merged code is red. Fix it by editing the files, {again}",
            "red_hand_commits": (
                f"The {command} is finished, but commits made without Stuart left it red. "
                "Fix the files and run `stuart import`."
            ),
        }[status]
