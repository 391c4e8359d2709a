"""Change pieces of a text and leave every other character alone."""

import ast
import difflib
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from stuart.errors import Refused
from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import compile_error, explain, parse

Located = ast.stmt | ast.expr | ast.alias | ast.pattern


@lru_cache(maxsize=4)
def syntax_of(text: str) -> ast.Module:
    """A cached `parse`. The tree is shared, so do not change it."""
    return parse(text)


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class SourceText:
    """A text that turns the lines and columns of syntax nodes into offsets."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = split_lines(text)
        self._starts = list(accumulate(map(len, self.lines), initial=0))

    def offset(self, line: int, column: int = 0) -> int:
        return self._starts[line - 1] + column

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def start(self, node: Located) -> int:
        return self._at_byte(node.lineno, node.col_offset)

    def end(self, node: Located) -> int:
        return self._at_byte(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def of(self, node: Located) -> str:
        return self.text[self.start(node) : self.end(node)]

    def before(self, node: Located) -> str:
        """What precedes a node on its first line."""
        return self.text[self.offset(node.lineno) : self.start(node)]

    def after(self, node: Located) -> str:
        """What follows a node on its last line, with the line end."""
        return self.text[self.end(node) : self.offset((node.end_lineno or node.lineno) + 1)]

    def _at_byte(self, line: int, byte: int) -> int:
        return self.offset(line, len(self.lines[line - 1].encode()[:byte].decode(errors="ignore")))


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The text with all splices made. A splice that overlaps an earlier one is skipped."""
    parts, done = [], 0
    for start, end, new in sorted(dict.fromkeys(splices), key=lambda splice: splice[:2]):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join([*parts, text[done:]])


def restyled(old: str, new: str, line_end: str) -> str:
    """`new` with the file's line ends. A line that was in `old` keeps the end that it had."""
    new = with_line_ends(new, line_end)
    if with_line_ends(old, line_end) == old:
        return new
    olds, news = split_lines(old), split_lines(new)
    evened = [with_line_ends(line, line_end) for line in olds]
    for was, now, size in difflib.SequenceMatcher(None, evened, news).get_matching_blocks():
        news[now : now + size] = olds[was : was + size]
    return "".join(news)


def rewritten(module: Module, text: str) -> Module:
    """The module with a new text. Refuses one that does not parse, or newly fails to compile."""
    if text == module.text:
        return module
    edited = with_text(module, text)
    error = compile_error(edited.text)
    if error and error.msg != getattr(compile_error(module.text), "msg", None):
        raise Refused(f"Syntax error in {module.path}, {explain(error, edited.text)}")
    return edited
