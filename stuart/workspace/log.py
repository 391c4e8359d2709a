"""The history of a project, or of one thing in it."""

from dataclasses import replace

from stuart.errors import Refused
from stuart.index.lookup import locate
from stuart.store.history import Commit, touching
from stuart.workspace.workspace import Workspace


def history_of(workspace: Workspace, name: str = "") -> list[Commit]:
    """Newest first. With a name, each commit keeps only its changes to that, even if it is gone."""
    commits = workspace.store.commits()
    if not name:
        return commits
    try:
        name = locate(workspace.committed, workspace.index, name).name
    except Refused:
        if not any(touching(commits, name)):
            drafted = locate(workspace.tree, workspace.index, name).name
            raise Refused(
                f"{drafted} is only in the draft. Commit it to start its history."
            ) from None
    return [replace(commit, changes=tuple(entries)) for commit, entries in touching(commits, name)]
