"""Files that Stuart wrote and git has not committed yet. Stuart's next git commit takes them."""

import json
from collections.abc import Iterable

from stuart.layout import Layout, write_atomically

_NOTE = "uncommitted.json"


def owed_to_git(layout: Layout) -> set[str]:
    """Paths from the project's root."""
    try:
        return set(map(str, json.loads((layout.state / _NOTE).read_bytes())))
    except (FileNotFoundError, ValueError, TypeError):
        return set()


def owe_to_git(layout: Layout, paths: Iterable[str]) -> set[str]:
    """Add to the paths owed, and return them all."""
    owed = owed_to_git(layout).union(paths)
    _save(layout, owed)
    return owed


def settle(layout: Layout, paths: Iterable[str]) -> None:
    _save(layout, owed_to_git(layout).difference(paths))


def _save(layout: Layout, owed: set[str]) -> None:
    write_atomically(layout.scratch(_NOTE), json.dumps(sorted(owed)).encode())
