"""Read the source that a model sends."""

import re

from stuart.errors import Refused
from stuart.records.lines import with_line_ends
from stuart.records.model import BOM, Module
from stuart.records.rewrite.indent import reindent
from stuart.records.split import MAX_MODULE_BYTES, split_text
from stuart.records.syntax import explain

_FENCE = re.compile(r"(`{3,}|~{3,})[\w+ -]*\n(?:(.*)\n)?[ \t]*\1", re.DOTALL)
_BLANK_START = re.compile(r"\A(?:[ \t]*\n)+")
ESCAPED_LINE_ENDS = (
    "has the two characters \\n where its lines should end: the newlines were escaped twice. "
    "Send it again with real line breaks."
)


def unfenced(text: str) -> str:
    """The text inside a Markdown fence, if the fence holds all of it."""
    fenced = _FENCE.fullmatch(text.strip())
    return (fenced[2] or "") if fenced else text


def read_snippet(source: str) -> Module:
    """The source as a module of its own: at the left margin, with plain line ends."""
    if len(source) > MAX_MODULE_BYTES:
        raise Refused(f"The source is over the {MAX_MODULE_BYTES >> 20} MB limit. Split it up.")
    text = _BLANK_START.sub("", unfenced(with_line_ends(source.removeprefix(BOM))))
    end = len(text.rstrip())
    text = text[:end] + text[end:].partition("\n")[0] if end else ""
    try:
        snippet = Module("", split_text(reindent(text + "\n", "") if text else ""))
    except SyntaxError as error:
        if "\\n" in text and ("\n" not in text or "line continuation" in error.msg):
            raise Refused(f"The source {ESCAPED_LINE_ENDS}") from None
        cause = explain(error, reindent(text + "\n", ""))
        raise Refused(f"Syntax error in the source, {cause}") from None
    if text.startswith("#") and "\\n" in text and "\n" not in text:
        raise Refused(f"The source {ESCAPED_LINE_ENDS}")
    return snippet
