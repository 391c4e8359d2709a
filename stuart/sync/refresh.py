"""What every command does first: recover from a crash, and import git's new commits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stuart.layout import write_atomically
from stuart.sync.checkout import PENDING, Busy, Checkout

_SEEN = "git-position"


def refresh(checkout: Checkout, *, follow_git: bool = True) -> None:
    """Bring the project up to date, unless another process holds the lock and so will do it."""
    checkout.require_own_state()
    with suppress(Busy):
        if (checkout.layout.state / PENDING).exists():
            from stuart.sync.publish import recover

            with checkout.writing(timeout=1):
                recover(checkout)
        if follow_git and checkout.layout.local_db:
            _follow_git(checkout)


@contextmanager
def caught_up(checkout: Checkout) -> Iterator[None]:
    """Hold the write lock, and refresh: the project may have changed during the wait for it."""
    from stuart.sync.line_ends import restore_line_ends

    with checkout.writing():
        refresh(checkout)
        restore_line_ends(checkout)
        yield


def _follow_git(checkout: Checkout) -> None:
    position = checkout.repository.position() if checkout.repository else None
    note = checkout.layout.state / _SEEN
    seen = note.read_text(errors="replace") if note.exists() else ""
    if position and position != seen:
        from stuart.sync.follow_git import import_git_commits

        with checkout.writing(timeout=1):
            # Until the first import, nothing says which files are Stuart's.
            if checkout.store.head():
                earlier, head = seen.partition(" ")[0], position.partition(" ")[0]
                import_git_commits(checkout, earlier if earlier.isalnum() else "", head)
            write_atomically(note, position.encode())
