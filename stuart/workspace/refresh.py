"""What every command does first: catch up with a crash, and with git."""

from contextlib import suppress

from stuart.workspace.workspace import PENDING, SEEN_HEAD, Busy, Workspace


def refresh(workspace: Workspace, *, follow_git: bool = True) -> None:
    """Cheap when there is nothing to do. While another process writes, that one does it."""
    with suppress(Busy):
        if (workspace.layout.state / PENDING).exists():
            from stuart.workspace.publish import recover

            with workspace.writing(patience=1):
                recover(workspace)
        if follow_git and workspace.layout.local_db:
            _follow_git(workspace)


def _follow_git(workspace: Workspace) -> None:
    repository = workspace.repository
    head = repository.resolve("HEAD") if repository else None
    note = workspace.layout.state / SEEN_HEAD
    if head and not (note.exists() and note.read_text() == head):
        from stuart.workspace.importing import take_in_git_commits

        with workspace.writing(patience=1):
            take_in_git_commits(workspace, head)
