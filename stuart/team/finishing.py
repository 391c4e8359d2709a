"""Take git through each of its halts: settle the files, gate them, unite the histories, go on."""

import json
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.git import GitError, Repository
from stuart.layout import DATABASE, Layout, write_atomically
from stuart.person import always
from stuart.records.model import File
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.store.history import Origin
from stuart.sync.drift import folder_as_tree
from stuart.sync.publish import from_root
from stuart.sync.refresh import caught_up
from stuart.sync.scan import blocking_parent, read_entry
from stuart.sync.write import make_read_only
from stuart.team.conflicts import MergeConflict, settle_files
from stuart.team.histories import Histories
from stuart.team.operation import Stop, staged_in, unstaged_in
from stuart.team.result import MergeResult, MergeState
from stuart.wording import listed
from stuart.workspace import committing
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace

_NOTE = "merge.json"


def finish(workspace: Workspace) -> MergeResult:
    """Run to git's last commit, or to what needs a person. Running again carries on from there."""
    repository = _repository(workspace)
    with caught_up(workspace):
        stop = Stop.at(repository)
        if not stop.command and not stop.top.unmerged():
            raise StuartError(
                "No merge is in progress. Run `git merge`, `git rebase` or `git cherry-pick` "
                f"first, and `stuart merge` when it stops on {DATABASE}."
            )
        state = MergeState(stop.command)
        while _settle(workspace, repository, stop, state):
            if not stop.command:
                state.status = "staged"
                break
            stop = _go_on(repository, stop)
            if not stop.top.unmerged():
                (workspace.layout.state / _NOTE).unlink()
                state.status = "paused" if stop.command else "merged"
                break
        if state.status == "merged":
            _take_in_hand_commits(workspace, repository, state)
            make_read_only(workspace.layout, workspace.committed.stamps)
        return state.result(workspace.layout)


def _repository(workspace: Workspace) -> Repository:
    if workspace.repository is None:
        raise StuartError("This project is not in a git repository, so there is nothing to merge.")
    if workspace.layout.local_db:
        raise StuartError(
            f"Here {DATABASE} is not in git, so git merges alone. Finish with git; "
            "the next Stuart command takes in the result."
        )
    return workspace.repository


def _settle(workspace: Workspace, repository: Repository, stop: Stop, state: MergeState) -> bool:
    """Get one halt ready to commit. If that needs a person, say why in `state`."""
    layout = workspace.layout
    noted = _noted_edits(layout, stop)
    own_edits = _uncommitted(layout, repository, stop) if noted is None else noted
    with TemporaryDirectory(dir=layout.state) as scratch:
        histories = Histories.load(workspace, repository, Path(scratch))
        state.conflicts = settle_files(layout, stop, histories.trees, is_first_run=noted is None)
        note = {"stop": stop.key, "edits": own_edits}
        write_atomically(layout.scratch(_NOTE), json.dumps(note).encode())
        if state.conflicts:
            state.status = "conflicts"
            _open_for_editing(layout, repository, [one.path for one in state.conflicts])
            state.others = _other_conflicts(layout, stop, state.conflicts)
            return False

        touched = _in_tree(layout, staged_in(repository))
        left_out = [
            path
            for path, mark in own_edits.items()
            if path not in touched and _mark(layout, path) == mark
        ]
        tree = _tree_on_disk(workspace, repository, left_out)
        if left_out:
            advice = "`git add` makes a file part of the merge."
            workspace.emit(Notice(f"Left uncommitted, as it was: {listed(left_out)}. {advice}"))
        repository.stage(from_root(layout, touched))
        state.verdict = workspace.gate.judge(histories.candidate(tree), whole=True)
        if not state.verdict.ok:
            state.status = "red"
            _open_for_editing(layout, repository, tree.stamps)
            return False
        # Tests take time, and neither git nor an editor honours Stuart's lock.
        moved = _tree_on_disk(workspace, repository, left_out).differences(tree)
        if moved or Stop.at(repository) != stop:
            raise Refused(f"{listed(moved) or 'Git'} changed while the tests ran. Run this again.")
        edited = _in_tree(layout, set().union(*unstaged_in(repository))) - {*left_out}
        paths = {path for path in edited if path in tree or path in workspace.committed}
        made = histories.unite(stop, tree, state.verdict)
        repository.stage([DATABASE, *from_root(layout, paths | touched)])
    if made:
        state.commits.append(made.id)
    if others := _other_conflicts(layout, stop, []):
        state.status, state.others = "other_conflicts", others
    return not others


def _go_on(repository: Repository, stop: Stop) -> Stop:
    try:
        stop.go_on()
    except GitError as error:
        if not stop.top.unmerged():
            raise Refused(
                f"The result is green and staged, but git did not go on ({error.said}). "
                "Put that right, then run `stuart merge` again."
            ) from None
    return Stop.at(repository)


def _take_in_hand_commits(workspace: Workspace, repository: Repository, state: MergeState) -> None:
    """A rebase does not stop on hand commits after Stuart's last, and a hook can add changes."""
    uncommitted = _in_tree(
        workspace.layout, {*staged_in(repository)}.union(*unstaged_in(repository))
    )
    disk = _tree_on_disk(workspace, repository, uncommitted)
    draft = Draft(workspace.committed, disk)
    if not draft.paths:
        return
    advice = f"Commits made without Stuart changed {listed(draft.paths)}"
    if uncommitted.intersection(draft.paths):
        workspace.emit(Notice(f"{advice}. `stuart import` takes them in."))
        return
    message = "Take in the commits made without Stuart"
    attempt = committing.commit(
        workspace, message, approve=always, origin=Origin.MERGE, draft=draft
    )
    state.verdict = attempt.verdict
    if attempt.commit:
        state.commits.append(attempt.commit.id)
    else:
        state.status = "red_hand_commits"


def _noted_edits(layout: Layout, stop: Stop) -> dict[str, str] | None:
    """What `_uncommitted` found at the first run for this halt; None if this is that run."""
    place = layout.state / _NOTE
    note = json.loads(place.read_bytes()) if place.exists() else {}
    return dict(note["edits"]) if note.get("stop") == stop.key else None


def _uncommitted(layout: Layout, repository: Repository, stop: Stop) -> dict[str, str]:
    """Work that was lying in the tree before git stopped, and is no part of the merge."""
    edited, untracked = unstaged_in(repository)
    # A rebase starts only with no edits, so any were made for it.
    paths = {*untracked, *(() if stop.command == "rebase" else edited)} - staged_in(repository)
    return {path: _mark(layout, path) for path in sorted(_in_tree(layout, paths))}


def _mark(layout: Layout, path: str) -> str:
    found = read_entry(layout.tree, path)
    return " ".join(found.stamp) if found else ""


def _tree_on_disk(workspace: Workspace, repository: Repository, left_out: Iterable[str]) -> Tree:
    """The files as they are, with those `left_out` as git's head has them."""
    layout, committed = workspace.layout, workspace.committed
    disk = folder_as_tree(layout.tree, committed)
    at_head: dict[str, File | None] = {}
    for path in left_out:
        if path in disk or path in committed:
            found = repository.file_at("HEAD", f"{layout.tree.name}/{path}")
            at_head[path] = read_file(path, *found) if found else None
    return disk.changed(at_head)


def _open_for_editing(layout: Layout, repository: Repository, paths: Iterable[str]) -> None:
    for path in paths:
        place = layout.tree / path
        if not blocking_parent(layout.tree, path) and place.is_file() and not place.is_symlink():
            place.chmod(place.stat().st_mode | 0o200)
    # `git merge --abort` takes a file whose status changed for one that was edited.
    repository.ask("update-index", "-q", "--unmerged", "--refresh")


def _other_conflicts(layout: Layout, stop: Stop, own: list[MergeConflict]) -> list[str]:
    """From the top of the repository."""
    places = {layout.database, *(layout.tree / one.path for one in own)}
    return [path for path in stop.top.unmerged() if stop.top.folder / path not in places]


def _in_tree(layout: Layout, places: Iterable[str]) -> set[str]:
    prefix = f"{layout.tree.name}/"
    return {place.removeprefix(prefix) for place in places if place.startswith(prefix)}
