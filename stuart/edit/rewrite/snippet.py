"""Read the source that a model sends."""

import re
from collections.abc import Iterator
from contextlib import suppress

from stuart.edit.rewrite.indent import reindent
from stuart.errors import Refused
from stuart.records.lines import with_line_ends
from stuart.records.model import BOM, Module
from stuart.records.split import MAX_MODULE_BYTES, split_text
from stuart.records.syntax import explain

_FENCE = re.compile(r"(`{3,}|~{3,})[^`\n]*\n(?:(.*)\n)?[ \t]*\1", re.DOTALL)
_FILE_NAME = re.compile(r"\A# *(?:[Ff]ile(?:name)?: *)?[\w./-]+\.py *\n+(?=[^#\n])")
_LATER_METHOD = re.compile(r"\n\n([ \t]+)(?:def |async def |@)")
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
    is_one_line = "\\n" in text and "\n" not in text
    if is_one_line and re.match(r"#|([\"'])(?!\1)", text):
        raise Refused(f"The source {ESCAPED_LINE_ENDS}")
    try:
        return _module(text)
    except SyntaxError as error:
        for repaired in _repairs(text):
            with suppress(SyntaxError):
                return _module(repaired)
        if is_one_line or ("\\n" in text and "line continuation" in error.msg):
            raise Refused(f"The source {ESCAPED_LINE_ENDS}") from None
        cause = explain(error, reindent(text + "\n", ""))
        raise Refused(f"Syntax error in the source, {cause}") from None


def _module(text: str) -> Module:
    code = reindent(_FILE_NAME.sub("", text) + "\n", "") if text else ""
    return Module("", split_text(code))


def _repairs(text: str) -> Iterator[str]:
    """Guesses at what was meant: the fenced code amid prose, or methods with the first indented."""
    parts = re.split(r"^```.*\n?", text, flags=re.MULTILINE)
    if len(parts) == 3 and not re.search("\"\"\"|'''", parts[0]):
        yield parts[1].rstrip()
    if margins := _LATER_METHOD.findall(text):
        yield min(margins, key=len) + text
