"""Counts and lists, as messages give them."""

import textwrap
from collections.abc import Iterable, Sequence

LISTED_LINES = 20
TITLE_WIDTH = 72


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listing(entries: Sequence[object]) -> str:
    """An indented line for each of the first entries."""
    lines = [f"  {entry}" for entry in entries[:LISTED_LINES]]
    if len(entries) > LISTED_LINES:
        lines.append(f"  and {len(entries) - LISTED_LINES:,} more")
    return "\n".join(lines)


def title_of(text: str) -> str:
    """The first line, cut to the width of a git subject."""
    line = text.strip().partition("\n")[0].strip()
    return (
        line if len(line) <= TITLE_WIDTH else f"{textwrap.wrap(line[:500], TITLE_WIDTH - 3)[0]}..."
    )
