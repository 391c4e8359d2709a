"""What every command does first: catch up with a crash, and with git."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stuart.layout import write_atomically
from stuart.workspace.workspace import PENDING, Busy, Workspace

_SEEN = "git-position"


def refresh(workspace: Workspace, *, follow_git: bool = True) -> None:
    """Cheap when there is nothing to do. While another process writes, that one does it."""
    workspace.require_own_state()
    with suppress(Busy):
        if (workspace.layout.state / PENDING).exists():
            from stuart.sync.publish import recover

            with workspace.writing(patience=1):
                recover(workspace)
        if follow_git and workspace.layout.local_db:
            _follow_git(workspace)


@contextmanager
def caught_up(workspace: Workspace) -> Iterator[None]:
    """Be the one writer, and up to date: much can happen while a command waits for its turn."""
    from stuart.sync.line_ends import restore_line_ends

    with workspace.writing():
        refresh(workspace)
        restore_line_ends(workspace)
        yield


def _follow_git(workspace: Workspace) -> None:
    position = workspace.repository.position() if workspace.repository else None
    note = workspace.layout.state / _SEEN
    seen = note.read_text(errors="replace") if note.exists() else ""
    if position and position != seen:
        from stuart.sync.following import take_in_git_commits

        with workspace.writing(patience=1):
            # Until the first import, nothing says which files are Stuart's.
            if workspace.store.head():
                earlier, head = seen.partition(" ")[0], position.partition(" ")[0]
                take_in_git_commits(workspace, earlier if earlier.isalnum() else "", head)
            write_atomically(note, position.encode())
