"""Read the asks in a person's file: the items of its Markdown lists, or else its lines."""

import re
import textwrap
from pathlib import Path

from markdown_it import MarkdownIt

from stuart.debug import without_secrets
from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.layout import read_text
from stuart.wording import counted

MAX_CHARACTERS, MAX_ASKS = 1_000_000, 1_000
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])[ \t]*(?:\[([ xX])\](?:\s|$))?")
_HEADING_OR_RULE = re.compile(r"\s*(#+(\s|$)|([-=*_] *){3,}$)")


def asks_in(path: Path, emit: Emit) -> list[str]:
    text = read_text(path, MAX_CHARACTERS)
    if "\0" in text:
        raise StuartError(f"{path} is not UTF-8 text.", "Save it as UTF-8.")
    lines = text.expandtabs(4).split("\n")
    tokens = MarkdownIt().parse(text)
    items = (token for token in tokens if token.type == "list_item_open" and token.level == 1)
    spans = [item.map for item in items if item.map]
    listed = {number for span in spans for number in range(*span)}
    loose = [
        line.strip()
        for number, line in enumerate(lines)
        if number not in listed and line.strip() and not _HEADING_OR_RULE.match(line)
    ]
    asks = list(filter(None, (_item(lines[start:end]) for start, end in spans))) if spans else loose
    if not asks:
        raise StuartError(f"{path} has no ask.", "Write one on each line, or as a Markdown list.")
    if len(asks) > MAX_ASKS:
        raise StuartError(f"{path} has more than {MAX_ASKS:,} asks.", "Split it.")
    if spans and loose:
        emit(Notice(f"Only the list is asked. Left out: {counted(len(loose), 'other line')}."))
    return list(map(without_secrets, asks))


def _item(lines: list[str]) -> str:
    """Empty if its box is ticked."""
    marker = _MARKER.match(lines[0])
    if not marker or (marker[1] or " ") != " ":
        return ""
    return "\n".join([lines[0][marker.end() :], textwrap.dedent("\n".join(lines[1:]))]).strip()
