"""Counts, lists and excerpts, as messages give them."""

import re
import textwrap
from collections.abc import Iterable, Sequence

LISTED_LINES = 20
TITLE_WIDTH = 72
_DRAFT_COMMAND = re.compile(r"`stuart (ask|commit|diff|discard|editable|status|test)\b(?! --draft)")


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


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def suite_summary(scope: str, passed: int, failed: int) -> str:
    return f"{scope} tests: {passed} passed, {failed} failed"


def on_draft(advice: str, name: str) -> str:
    """The advice, with the commands in it made to act on a named draft."""
    return _DRAFT_COMMAND.sub(rf"\g<0> --draft {name}", advice) if name else advice
