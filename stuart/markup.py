"""Escape text for Markdown, so that nothing in it is read as markup."""

import re

_SPECIAL = re.compile(r"[\\`*_\[\]<>&|#~$!@]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.")


def fenced(text: str, language: str = "") -> str:
    """A code block, with a fence longer than any in the text."""
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    ticks, text = _ticks(text, 1), " ".join(text.split())
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def plain(text: str) -> str:
    """The text on one line, escaped. Entities, unlike backslashes, also work inside HTML."""
    return _SPECIAL.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
