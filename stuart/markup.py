"""Escape text for Markdown, so that nothing in it is read as markup."""

import re

_SPECIAL = re.compile(r"[\\`*_\[\]<>&|#~$!@]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.")
# With the marks that reorder a line on screen, and bytes that were not text.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters spelled out, so that they drive no terminal and hide nothing."""
    text = text.replace("\r\n", "\n").removesuffix("\r")
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def fenced(text: str, language: str = "") -> str:
    """A code block, with a fence longer than any in the text."""
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    # With nothing between them, the ticks would open a span instead of being one.
    ticks, text = _ticks(text, 1), " ".join(text.split()) or " "
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def plain(text: str) -> str:
    """The text on one line, escaped. Entities, unlike backslashes, also work inside HTML."""
    return _SPECIAL.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
