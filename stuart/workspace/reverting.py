"""Undo one commit, keeping everything since."""

from stuart.errors import Refused
from stuart.merge.trees import merge_trees
from stuart.person import always
from stuart.store.details import Details
from stuart.store.history import Origin
from stuart.sync.refresh import caught_up
from stuart.wording import listed
from stuart.workspace.committing import commit
from stuart.workspace.draft import Draft
from stuart.workspace.gate_results import CommitAttempt
from stuart.workspace.workspace import Workspace


def revert(workspace: Workspace, commit_id: str) -> CommitAttempt:
    """Commit the reverse of a commit. Undoing its changes to tests needs no further approval."""
    with caught_up(workspace):
        store, base = workspace.store, workspace.committed
        undone = workspace.commit_named(commit_id)
        before, after = store.before_and_after(undone.id)
        merged = merge_trees(after, base, before)
        if merged.conflicts:
            raise Refused(
                f"{listed(merged.conflicting_names)} changed again after {undone.id}. "
                "Revert the later commit first, or use `stuart editable`."
            )
        renames = {entry.name: entry.old_name for entry in undone.changes if entry.old_name}
        draft = Draft(base, base.changed(merged.changes), renames)
        if not draft.paths:
            raise Refused(f"Commit {undone.id} is already undone. `stuart log` shows by what.")
        return commit(
            workspace,
            f'Revert "{undone.title}"',
            approve=always,
            origin=Origin.REVERT,
            details=Details(reverts=undone.id),
            draft=draft,
        )
